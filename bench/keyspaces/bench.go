package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench/internal/program"
)

// A bench is the directory and the open stores of one row.
type bench struct {
	ctx    context.Context
	dir    string
	scale  float64
	made   int // directories
	stores []io.Closer
}

func (r row) run(ctx context.Context, parent string, scale float64) ([]figure, error) {
	dir, err := os.MkdirTemp(parent, "winnow-keyspaces-")
	if err != nil {
		return nil, err
	}
	b := &bench{ctx: ctx, dir: dir, scale: scale}
	figures, err := r.measure(b)
	return figures, errors.Join(err, b.closeStores(), os.RemoveAll(dir))
}

func (b *bench) newDir() string {
	b.made++
	return filepath.Join(b.dir, strconv.Itoa(b.made))
}

// open makes a store that lasts until closeStores.
func (b *bench) open(opts *winnow.Options) (*winnow.DB, error) {
	if err := b.ctx.Err(); err != nil {
		return nil, err
	}
	db, err := winnow.Open(b.newDir(), opts)
	if err != nil {
		return nil, err
	}
	b.stores = append(b.stores, db)
	return db, nil
}

func (b *bench) closeStores() (err error) {
	for _, store := range b.stores {
		err = errors.Join(err, store.Close())
	}
	b.stores = nil
	return err
}

func (b *bench) settle(db *winnow.DB) error {
	return errors.Join(db.Flush(), db.WaitForCompaction(b.ctx))
}

// scaled returns the share of a full count, and at least 2.
func (b *bench) scaled(full int) int { return max(2, int(float64(full)*b.scale)) }

// A side is one of two things that are timed against each other.
type side struct {
	operation func(i int) error
	// rest, if set, follows each round untimed, so that background work falls into none of the other side's.
	rest func() error
}

// A race is an odd number of rounds, in each of which both sides do the same number of operations.
type race struct {
	title       string
	limit       float64
	rounds, ops int
}

// run lets the sides take turns to go first. Its ratio is the median of those of the rounds, so a
// change in the machine's load falls on both sides.
func (r race) run(b *bench, measured, control side) (figure, error) {
	sides, names := [2]side{measured, control}, [2]string{"measured", "control"}
	var nanos [2][]float64
	var ratios []float64
	for round := range min(r.rounds, b.scaled(r.rounds)|1) {
		for turn := range sides {
			s := (round + turn) % len(sides)
			var each float64
			var err error
			pprof.Do(b.ctx, pprof.Labels("side", r.title+": "+names[s]), func(context.Context) { each, err = sides[s].time(r.ops) })
			if err == nil && sides[s].rest != nil {
				err = sides[s].rest()
			}
			if err := errors.Join(err, b.ctx.Err()); err != nil {
				return figure{}, err
			}
			nanos[s] = append(nanos[s], each)
		}
		ratios = append(ratios, nanos[0][round]/nanos[1][round])
	}
	return figure{r.title, "ns", program.Median(nanos[0]), program.Median(nanos[1]), program.Median(ratios), r.limit}, nil
}

// time returns the nanoseconds that each of n operations takes.
func (s side) time(n int) (float64, error) {
	start := time.Now()
	for i := range n {
		if err := s.operation(i); err != nil {
			return 0, err
		}
	}
	return float64(max(time.Since(start), 1)) / float64(n), nil
}
