package main

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/winnow/winnow"
)

// A trial is one measurement of a sample, or without the bystander, of its control.
type trial struct {
	ctx       context.Context
	dir       string
	scale     float64
	bystander bool
	closers   []io.Closer
}

// run gives measure a new directory, and then closes and removes what it made.
func (t trial) run(measure func(*trial) ([]float64, error)) (costs []float64, err error) {
	if t.dir, err = os.MkdirTemp(t.dir, ""); err != nil {
		return nil, err
	}
	costs, err = measure(&t)
	for _, c := range slices.Backward(t.closers) {
		err = errors.Join(err, c.Close())
	}
	return costs, errors.Join(err, os.RemoveAll(t.dir))
}

func (t *trial) closeLater(c io.Closer) { t.closers = append(t.closers, c) }

func (t *trial) open(opts *winnow.Options) (*winnow.DB, error) {
	db, err := winnow.Open(t.dir, opts)
	if err == nil {
		t.closeLater(db)
	}
	return db, err
}

// count scales a count or a size.
func (t *trial) count(full int) int { return max(1, int(float64(full)*t.scale)) }

func (t *trial) duration(full time.Duration) time.Duration {
	return time.Duration(float64(full) * t.scale)
}

// either returns the first in a sample, and the second in its control.
func (t *trial) either(sample, control int) int {
	if t.bystander {
		return sample
	}
	return control
}

// timeEach returns the microseconds that an operation takes: the median of rounds that are
// long enough for the clock.
func (t *trial) timeEach(operation func() error) (float64, error) {
	const (
		fewestRounds  = 5
		shortestRound = 100 * time.Microsecond
	)
	var rounds []float64
	end := time.Now().Add(t.duration(500 * time.Millisecond))
	for n := 1; len(rounds) < fewestRounds || time.Now().Before(end); {
		start := time.Now()
		for range n {
			if err := operation(); err != nil {
				return 0, err
			}
		}
		if elapsed := time.Since(start); elapsed < shortestRound {
			n *= 2
		} else {
			rounds = append(rounds, microseconds(elapsed)/float64(n))
		}
	}
	slices.Sort(rounds)
	return rounds[len(rounds)/2], nil
}

// liveHeap returns the MiB that the process keeps on the Go heap.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go at the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return mebibytes(int64(stats.HeapAlloc))
}

func mebibytes(n int64) float64 { return float64(n) / (1 << 20) }

func microseconds(d time.Duration) float64 { return d.Seconds() * 1e6 }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
