// Command guard puts a filter.Atomic in front of a slow database, so that asking for a name
// that is not there seldom costs a query. It needs no Winnow store.
//
//	go run ./examples/guard
//
// The filter's "no" is true only if it has seen every name, which takes three rules:
//
//   - The live feed goes into the filter before the scan of existing names starts, so no
//     name falls between the two.
//   - A name goes into the filter before it goes into the database.
//   - Until the scan has ended without an error, every question goes to the database.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/filter"
)

type database interface {
	Insert(name string) error
	Exists(name string) (bool, error)
	// Scan visits at least every name whose Insert had returned when it began.
	Scan(visit func(name string)) error
}

// A guard answers as its database does, provided that every insert goes through it.
type guard struct {
	db    database
	names *filter.Atomic
	ready atomic.Bool
}

// newGuard takes the most names that the database will hold. Past that, more questions reach it.
func newGuard(db database, capacity int) (*guard, error) {
	names, err := filter.NewAtomic(capacity, 0.01)
	if err != nil {
		return nil, err
	}
	return &guard{db: db, names: names}, nil
}

// Load adds the existing names. Insert and Exists may run meanwhile.
func (g *guard) Load() error {
	if err := g.db.Scan(func(name string) { g.names.Add([]byte(name)) }); err != nil {
		return err
	}
	g.ready.Store(true)
	return nil
}

func (g *guard) Insert(name string) error {
	g.names.Add([]byte(name))
	return g.db.Insert(name)
}

func (g *guard) Exists(name string) (bool, error) {
	if g.ready.Load() && !g.names.MayContain([]byte(name)) {
		return false, nil
	}
	return g.db.Exists(name)
}

// slowDB stands in for a database across a network.
type slowDB struct {
	names   sync.Map
	delay   time.Duration
	queries atomic.Int64
}

func (db *slowDB) Insert(name string) error {
	db.names.Store(name, true)
	return nil
}

func (db *slowDB) Exists(name string) (bool, error) {
	db.queries.Add(1)
	time.Sleep(db.delay)
	_, ok := db.names.Load(name)
	return ok, nil
}

func (db *slowDB) Scan(visit func(string)) error {
	for name := range db.names.Range {
		visit(name.(string))
	}
	return nil
}

const (
	existing  = 20_000
	arriving  = 5_000
	questions = 1000
)

func insertMany(insert func(string) error, prefix string, n int) error {
	for i := range n {
		if err := insert(fmt.Sprint(prefix, i)); err != nil {
			return err
		}
	}
	return nil
}

func askForStrangers(g *guard, db *slowDB, when string, out io.Writer) error {
	start := time.Now()
	for i := range questions {
		if _, err := g.Exists(fmt.Sprint("stranger", i)); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "%s: %d questions, %d queries, %v\n", when, questions, db.queries.Swap(0), time.Since(start).Round(time.Millisecond))
	return nil
}

func run(db *slowDB, out io.Writer) error {
	if err := insertMany(db.Insert, "old", existing); err != nil {
		return err
	}
	g, err := newGuard(db, existing+arriving)
	if err != nil {
		return err
	}
	if err := askForStrangers(g, db, "before the load", out); err != nil {
		return err
	}
	feed := make(chan error, 1)
	go func() { feed <- insertMany(g.Insert, "new", arriving) }()
	if err := errors.Join(g.Load(), <-feed); err != nil {
		return err
	}
	return askForStrangers(g, db, "after the load", out)
}

func main() {
	if err := run(&slowDB{delay: time.Millisecond}, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
