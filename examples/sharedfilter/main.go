// Command sharedfilter gives several servers one filter of a store's keys. The store is scanned once,
// and the filter is published with the position of that scan. Each server loads it, and keeps it
// current from the change feed.
//
//	go run ./examples/sharedfilter
//
// A server's "no" is true of the store at the server's position, which takes three rules:
//
//   - The filter and its position come from one snapshot.
//   - A change goes into the filter before the position moves past it.
//   - After a gap in the feed, the server builds a filter of its own from a new snapshot.
//
// A deleted key stays in the filter until it is built again. The servers here open the store
// read-only, as they would in processes of their own.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/filter"
)

// capacity is the most keys that the store will hold. Past that, more answers are "maybe".
const capacity = 20_000

// A summary has every key that the store had at a position. It travels as JSON.
type summary struct {
	Keys *filter.Atomic
	At   winnow.Position
}

func summarize(db *winnow.DB) (*summary, error) {
	keys, err := filter.NewAtomic(capacity, 0.01)
	if err != nil {
		return nil, err
	}
	snapshot := db.NewSnapshot()
	defer snapshot.Close()
	s := &summary{keys, snapshot.Position()}
	for entry, err := range snapshot.Scan(winnow.Range{}, winnow.KeysOnly()) {
		if err != nil {
			return nil, err
		}
		keys.Add(entry.Key)
	}
	return s, nil
}

func publish(db *winnow.DB) ([]byte, error) {
	s, err := summarize(db)
	if err != nil {
		return nil, err
	}
	return json.Marshal(s)
}

type server struct {
	db      *winnow.DB
	current atomic.Pointer[summary]
}

func newServer(dir string, published []byte) (*server, error) {
	var loaded summary
	if err := json.Unmarshal(published, &loaded); err != nil {
		return nil, err
	}
	db, err := winnow.Open(dir, &winnow.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	s := &server{db: db}
	s.current.Store(&loaded)
	return s, nil
}

// mayHave returns false only if the store lacked key at the position that it returns.
func (s *server) mayHave(key []byte) (bool, winnow.Position) {
	now := s.current.Load()
	return now.Keys.MayContain(key), now.At
}

// run keeps the filter current until ctx ends. A server that runs for long also calls Refresh now and
// then, which lets go of the files that the writer has removed.
func (s *server) run(ctx context.Context) error {
	for {
		if err := s.follow(ctx); errors.Is(err, context.Canceled) {
			return nil
		} else if !errors.Is(err, winnow.ErrGap) {
			return err
		}
		if err := s.db.Refresh(); err != nil {
			return err
		}
		rebuilt, err := summarize(s.db)
		if err != nil {
			return err
		}
		s.current.Store(rebuilt)
	}
}

func (s *server) follow(ctx context.Context) error {
	from := s.current.Load()
	for change, err := range s.db.ChangesIn(ctx, from.At, "", winnow.Range{}) {
		if err != nil {
			return err
		}
		for _, op := range change.Ops {
			if op.Kind == winnow.OpPut || op.Kind == winnow.OpMerge {
				from.Keys.Add(op.Key)
			}
		}
		s.current.Store(&summary{from.Keys, change.Position})
	}
	return nil
}

// openWriter keeps history, since a reader in another process cannot hold its own place.
func openWriter(dir string) (*winnow.DB, error) {
	return winnow.Open(dir, &winnow.Options{FeedBytes: 64 << 20})
}

func name(i int) []byte { return fmt.Appendf(nil, "user%d", i) }

func register(db *winnow.DB, from, to int) error {
	for i := from; i < to; i++ {
		if err := db.Put(name(i), nil); err != nil {
			return err
		}
	}
	return db.Sync() // or else the servers get these within a second
}

// serve runs a server until it has come to a position, and then asks it about users and strangers.
func serve(dir string, published []byte, until func() winnow.Position) (report string, err error) {
	s, err := newServer(dir, published)
	if err != nil {
		return "", err
	}
	defer s.db.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- s.run(ctx) }()
	for end := until(); s.current.Load().At != end; {
		select {
		case err := <-ended:
			return "", err
		case <-time.After(time.Millisecond):
		}
	}
	var maybe [2]int
	for i := range 2 * capacity {
		if ok, _ := s.mayHave(name(i)); ok {
			maybe[i/capacity]++
		}
	}
	cancel()
	return fmt.Sprintf("maybe for %d of %d users, and for %d of as many strangers", maybe[0], capacity, maybe[1]), <-ended
}

func run(dir string, out io.Writer) error {
	db, err := openWriter(dir)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := register(db, 0, capacity/2); err != nil {
		return err
	}
	published, err := publish(db)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "published %d users in %d bytes\n", capacity/2, len(published))

	var writing, servers sync.WaitGroup
	var reports [3]string
	var errs [len(reports) + 1]error
	writing.Go(func() { errs[len(reports)] = register(db, capacity/2, capacity) })
	for i := range reports {
		servers.Go(func() {
			reports[i], errs[i] = serve(dir, published, func() winnow.Position {
				writing.Wait()
				return db.Stats().Feed.Position
			})
		})
	}
	writing.Wait()
	servers.Wait()
	for i, report := range reports {
		fmt.Fprintf(out, "server %d: %s\n", i+1, report)
	}
	return errors.Join(errs[:]...)
}

func main() {
	dir, err := os.MkdirTemp("", "sharedfilter")
	if err == nil {
		err = errors.Join(run(dir, os.Stdout), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}
