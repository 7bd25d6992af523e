//go:build linux

package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

// ordersVar holds a child's orders, as JSON.
const ordersVar = "WINNOW_SOAK_ORDERS"

type orders struct {
	workload
	Dir    string
	Rounds [len(storeNames)]int // the last that each store holds
}

// A report is a line of a child's output.
type report struct {
	Store int
	Round int    // has been acknowledged, unless there is an event or a usage
	Event string `json:",omitempty"`
	Usage *usage `json:",omitempty"`
}

func (r report) send() {
	Must(exiter{}, json.NewEncoder(os.Stdout).Encode(r)) // which ends a child that has lost its parent
}

// An exiter fails by ending the process, from any goroutine.
type exiter struct{}

func (exiter) Helper()                           {}
func (exiter) Cleanup(func())                    {}
func (exiter) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func TestMain(m *testing.M) {
	if text := os.Getenv(ordersVar); text != "" {
		var o orders
		Must(exiter{}, json.Unmarshal([]byte(text), &o))
		runChild(o)
	}
	m.Run()
}

var storeNames = [...]string{"plain", "encrypted"}

// The encrypted store goes back and forth between two keys, and a kill may leave it with either.
var keys = [][]byte{EncryptionKey(0), EncryptionKey(1)}

// withItsKey calls try with the key of a store, or of one of its copies.
func withItsKey(store int, try func(key []byte) error) error {
	if storeNames[store] == "plain" {
		return try(nil)
	}
	if err := try(keys[0]); !errors.Is(err, winnow.ErrKey) {
		return err
	}
	return try(keys[1])
}

func openStore(dir string, store int, opts winnow.Options) (db *winnow.DB, err error) {
	err = withItsKey(store, func(key []byte) (err error) {
		db, err = winnow.Open(dir, WithKey(&opts, key))
		return err
	})
	return db, err
}

// An application is one store of a child, and all that uses it.
type application struct {
	exiter
	workload
	store int
	dir   string // holds the store, its bucket and its checkpoint
	db    *winnow.DB
	round atomic.Int64
}

// runChild works until the process is killed.
func runChild(o orders) {
	memory, err := winnow.NewMemory(o.Budget)
	Must(exiter{}, err)
	for i, name := range storeNames {
		a := &application{workload: o.workload, store: i, dir: filepath.Join(o.Dir, name)}
		a.round.Store(int64(o.Rounds[i]))
		a.db, err = openStore(filepath.Join(a.dir, "store"), i, winnow.Options{
			Memory: memory, FeedBytes: o.Budget / 4, Filter: winnow.FilterOptions{Dense: true},
			Now: func() time.Time { return timeOf(int(a.round.Load())) },
		})
		Must(a, err)
		if n := LastRound(a, a.db); n != o.Rounds[i] {
			a.Fatalf("recovery gives round %d, and a reader saw %d", n, o.Rounds[i])
		}
		go a.writeRounds()
		go a.consume()
		go a.streamBackups()
		go a.every(o.Window/100, a.compete)
		go a.every(o.Window/8, a.maintain)
		if i == 0 {
			go a.every(o.Window/10, func(int) { report{Usage: measure(a, o.Dir)}.send() })
		}
	}
	select {}
}

func (a *application) note(event string) { report{Store: a.store, Event: event}.send() }

func (a *application) writeRounds() {
	const burst = 10
	var ticks <-chan time.Time
	if a.Rate > 0 {
		ticks = time.Tick(burst * time.Second / time.Duration(a.Rate))
	}
	for n := int(a.round.Load()) + 1; ; n++ {
		Must(a, a.write(a.db, n))
		a.round.Store(int64(n))
		if (report{Store: a.store, Round: n}).send(); n%burst == 0 && ticks != nil {
			<-ticks
		}
	}
}

// every calls do when the rounds have passed a multiple of so many, and tells it which.
func (a *application) every(rounds int, do func(i int)) {
	for last := int(a.round.Load()) / rounds; ; time.Sleep(10 * time.Millisecond) {
		if i := int(a.round.Load()) / rounds; i > last {
			do(i)
			last = i
		}
	}
}

// compete makes a transfer, and checks some users and the accounts in a snapshot.
func (a *application) compete(i int) {
	Must(a, a.db.Update(context.Background(), func(txn *winnow.Txn) error { return transfer(a.db, txn, i) }))
	snapshot := a.db.NewSnapshot()
	defer snapshot.Close()
	n := LastRound(a, snapshot)
	for range 50 {
		m := n - rand.IntN(min(n+1, a.Window))
		var want []winnow.Entry
		for _, op := range a.ops(m) {
			if op.Kind == winnow.OpPut && op.Keyspace == "" && !bytes.Equal(op.Key, roundKey) {
				want = append(want, winnow.Entry{Key: op.Key, Value: op.Value})
			} else if op.Keyspace == "uploads" {
				WantValue(a, snapshot.In(KeyspaceOf(a, a.db, op.Keyspace, nil)), op.Key, string(op.Value))
			}
		}
		got, err := ScanAll(snapshot.Scan(winnow.Prefix(a.userPrefix(m))))
		Must(a, err)
		WantEntries(a, got, want)
	}
	got, err := ScanAll(snapshot.In(KeyspaceOf(a, a.db, "accounts", nil)).Scan(winnow.Range{}))
	Must(a, errors.Join(err, a.db.Health()))
	wantBalance(a, got)
}

func (a *application) bucket() backup.Bucket { return backup.Dir(filepath.Join(a.dir, "bucket")) }

func (a *application) streamBackups() {
	interval := time.Second
	if a.Rate == 0 {
		interval /= 50
	}
	a.Fatalf("the stream of backups has ended: %v", backup.Stream(context.Background(), a.db, a.bucket(), &backup.StreamOptions{
		Interval: interval, Report: func(s backup.StreamStatus) { Must(a, s.Err) },
	}))
}

// maintain prunes the bucket, and does one of the operator's other tasks in turn.
func (a *application) maintain(i int) {
	ctx := context.Background()
	if _, err := backup.Prune(ctx, a.bucket(), timeOf(int(a.round.Load()))); !errors.Is(err, backup.ErrNoBackup) {
		Must(a, err)
	}
	switch i % 8 {
	case 1:
		next, last := filepath.Join(a.dir, "next checkpoint"), filepath.Join(a.dir, "checkpoint")
		Must(a, errors.Join(os.RemoveAll(next), a.db.Checkpoint(ctx, next)))
		if err := os.Rename(last, next+"/last"); !errors.Is(err, os.ErrNotExist) { // so that none is ever half removed
			Must(a, err)
		}
		Must(a, errors.Join(os.RemoveAll(next+"/last"), os.Rename(next, last)))
		a.note("checkpoints")
	case 3:
		Must(a, ErrorOf(backup.Create(ctx, a.db, a.bucket())))
		a.note("backups by Create")
	case 5:
		Must(a, a.db.Backup(ctx, io.Discard))
		a.note("backups to a stream")
	case 7:
		if a.db.Stats().Encrypted {
			Must(a, a.db.ChangeKey(keys[i/8%2]))
			a.note("changes of key")
		}
	}
}

// A bookmark is where the consumer of the feed is, and what the store held there.
type bookmark struct {
	At      winnow.Position
	Round   int
	Catalog []byte // its first value, which each load changes
}

// consume insists on each round once and in order, through kills. Only a load may make a gap.
func (a *application) consume() {
	var mark bookmark
	path := filepath.Join(a.dir, "bookmark")
	save := func() {
		saved, err := json.Marshal(mark)
		Must(a, errors.Join(err, os.WriteFile(path+".new", saved, 0o600), os.Rename(path+".new", path)))
	}
	if saved, err := os.ReadFile(path); !errors.Is(err, os.ErrNotExist) {
		Must(a, errors.Join(err, json.Unmarshal(saved, &mark)))
	} else {
		mark.Round = -1
	}
	for {
		for c, err := range a.db.Changes(context.Background(), mark.At) {
			if err != nil {
				WantErr(a, err, winnow.ErrGap)
				mark = a.afterGap(mark, err)
				save()
				break
			}
			i := slices.IndexFunc(c.Ops, func(op winnow.Op) bool { return bytes.Equal(op.Key, roundKey) })
			if mark.At = c.Position; i < 0 {
				continue
			}
			if mark.Round++; string(c.Ops[i].Value) != strconv.Itoa(mark.Round) {
				a.Fatalf("the feed gives round %s instead of %d", c.Ops[i].Value, mark.Round)
			}
			if mark.Round%(a.Window/20) == 0 {
				save()
				a.note("bookmarks of the feed")
			}
		}
	}
}

func (a *application) afterGap(old bookmark, gap error) bookmark {
	catalog := KeyspaceOf(a, a.db, "catalog", nil)
	snapshot := a.db.NewSnapshot()
	defer snapshot.Close()
	mark := bookmark{At: snapshot.Position(), Round: LastRound(a, snapshot)}
	for e, err := range snapshot.In(catalog).Scan(winnow.Range{}) {
		Must(a, err)
		mark.Catalog = e.Value
		break
	}
	repeated := old.Round < 0 || a.catalogOf(old.Round+1) != a.catalogOf(old.Round) // a kill has come between the load and its round
	if bytes.Equal(mark.Catalog, old.Catalog) && !repeated {
		a.Fatalf("there has been no load since round %d, and yet: %v", old.Round, gap)
	}
	a.note("gaps of the feed")
	return mark
}
