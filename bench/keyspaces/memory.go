package main

import (
	"errors"
	"runtime"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/workload"
)

const (
	kib    = 1 << 10
	mib    = 1 << 20
	budget = 256 * mib
)

// liveHeap returns the bytes that two collections leave. The second empties each sync.Pool.
func liveHeap() float64 {
	for range 2 {
		runtime.GC()
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// openTables opens n stores.
func (b *bench) openTables(n int, opts *winnow.Options, values *workload.Values) (tables []*table, err error) {
	for i := range n {
		db, err := b.open(opts)
		if err != nil {
			return nil, err
		}
		t, err := newTable(db, "", i, values)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// sharedMemory gives each store three turns, in which it gains records and reads all that it has.
// Together they come to hold about twice the budget.
func sharedMemory(b *bench) ([]figure, error) {
	const turns, perTurn, samplesPerTurn = 3, 1500, 20
	values := newValues()
	before := liveHeap()
	memory, err := winnow.NewMemory(budget)
	if err != nil {
		return nil, err
	}
	tables, err := b.openTables(b.scaled(1000), &winnow.Options{Memory: memory}, values)
	if err != nil {
		return nil, err
	}
	var peak float64
	for turn := range turns {
		for i, t := range tables {
			end := (turn + 1) * perTurn
			if err := errors.Join(each(end-perTurn, end, t.put), each(0, end, t.get), b.ctx.Err()); err != nil {
				return nil, err
			}
			if (i+1)%max(len(tables)/samplesPerTurn, 1) == 0 {
				peak = max(peak, liveHeap()-before)
			}
		}
	}
	return []figure{bounded("Highest live heap, against the Memory", "MiB", peak/mib, budget/mib, 1.25)}, nil
}

func idleStores(b *bench) ([]figure, error) {
	memory, err := winnow.NewMemory(budget)
	if err != nil {
		return nil, err
	}
	shared, err := idle(b, "under a Memory", &winnow.Options{Memory: memory})
	if err != nil {
		return nil, err
	}
	alone, err := idle(b, "with its own budget", nil)
	return append(shared, alone...), err
}

// idle measures many stores, so that what the process pays once is shared out.
func idle(b *bench, how string, opts *winnow.Options) ([]figure, error) {
	const rest = 3 * time.Second
	values := newValues()
	heap, goroutines := liveHeap(), runtime.NumGoroutine()
	tables, err := b.openTables(b.scaled(100), opts, values)
	for _, t := range tables {
		err = errors.Join(err, t.put(0), t.get(0))
	}
	if err != nil {
		return nil, err
	}
	time.Sleep(time.Duration(float64(rest) * b.scale))
	n := float64(len(tables))
	figures := []figure{
		bounded("Heap of a store "+how, "KiB", (liveHeap()-heap)/n/kib, 256, 1),
		bounded("Goroutines of a store "+how, "", float64(runtime.NumGoroutine()-goroutines)/n, 2, 1),
	}
	for _, t := range tables {
		err = errors.Join(err, t.get(0))
	}
	return figures, errors.Join(err, b.closeStores())
}
