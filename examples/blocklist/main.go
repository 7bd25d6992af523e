// Command blocklist answers "does X block Y?" for a social graph, where 99% of the answers
// are no. It makes up a graph, asks it questions, and prints how few of them read a table.
//
//	go run ./examples/blocklist
//
// A block is one key, the two user IDs side by side, with no value. GetMany checks a whole
// page of posts at once. All of one user's blocks share a prefix, and the prefix goes into
// the filters too, so listing them seldom reads a table for the many users who block nobody.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"

	"github.com/winnow/winnow"
)

// A user is an ID. Big-endian bytes sort as the numbers do.
type user uint64

const idSize = 8

func (u user) appendTo(key []byte) []byte { return binary.BigEndian.AppendUint64(key, uint64(u)) }

func edge(x, y user) []byte { return y.appendTo(x.appendTo(make([]byte, 0, 2*idSize))) }

type graph struct{ db *winnow.DB }

func open(dir string) (graph, error) {
	db, err := winnow.Open(dir, &winnow.Options{Filter: winnow.FilterOptions{Prefix: winnow.FixedPrefix(idSize)}})
	return graph{db}, err
}

func (g graph) block(x, y user) error { return g.db.Put(edge(x, y), nil) }

// visible returns the authors who do not block viewer.
func (g graph) visible(viewer user, authors []user) ([]user, error) {
	keys := make([][]byte, len(authors))
	for i, author := range authors {
		keys[i] = edge(author, viewer)
	}
	values, err := g.db.GetMany(keys)
	if err != nil {
		return nil, err
	}
	var shown []user
	for i, value := range values {
		if value == nil { // nil means absent: a stored empty value is not nil
			shown = append(shown, authors[i])
		}
	}
	return shown, nil
}

// blockedBy returns those whom x blocks, in order.
func (g graph) blockedBy(x user) ([]user, error) {
	var blocked []user
	for entry, err := range g.db.Scan(winnow.Prefix(x.appendTo(nil)), winnow.KeysOnly()) {
		if err != nil {
			return nil, err
		}
		blocked = append(blocked, user(binary.BigEndian.Uint64(entry.Key[idSize:])))
	}
	return blocked, nil
}

// In the made-up graph, every tenth user blocks a tenth of the others.
const (
	users    = 2000
	pageSize = 50
	pages    = 2000
)

func (g graph) populate(rng *rand.Rand) error {
	for x := user(0); x < users; x += 10 {
		for _, y := range rng.Perm(users)[:users/10] {
			if err := g.block(x, user(y)); err != nil {
				return err
			}
		}
	}
	// So small a graph would stay in the memtable, where no filter is needed.
	return g.db.Compact(context.Background(), winnow.Range{})
}

func (g graph) showPages(rng *rand.Rand, out io.Writer) error {
	hidden := 0
	before := g.db.Stats().BlocksRead
	authors := make([]user, pageSize)
	for range pages {
		for i := range authors {
			authors[i] = user(rng.IntN(users))
		}
		shown, err := g.visible(user(rng.IntN(users)), authors)
		if err != nil {
			return err
		}
		hidden += pageSize - len(shown)
	}
	fmt.Fprintf(out, "%d posts checked, %d hidden, %d table reads\n", pages*pageSize, hidden, g.db.Stats().BlocksRead-before)
	return nil
}

func (g graph) showLists(out io.Writer) error {
	var empty, wasted int64
	for x := range user(users) {
		before := g.db.Stats().BlocksRead
		blocked, err := g.blockedBy(x)
		if err != nil {
			return err
		}
		if len(blocked) == 0 {
			empty++
			wasted += g.db.Stats().BlocksRead - before
		}
	}
	fmt.Fprintf(out, "%d lists scanned, %d empty, %d table reads for the empty ones\n", users, empty, wasted)
	return nil
}

func run(out io.Writer) error {
	dir, err := os.MkdirTemp("", "blocklist")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	g, err := open(dir)
	if err != nil {
		return err
	}
	defer g.db.Close()
	rng := rand.New(rand.NewPCG(1, 2))
	if err := g.populate(rng); err != nil {
		return err
	}
	return errors.Join(g.showPages(rng, out), g.showLists(out))
}

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
