package trial

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/bench/internal/proc"
	"github.com/winnow/winnow/bench/internal/program"
)

// A runner carries out one stage.
type runner struct {
	Trial
	engine  driver.Engine
	data    *dataset
	store   driver.Store // the open store, if any
	figures Figures
}

func newRunner(t Trial, engine driver.Engine) (*runner, error) {
	data, err := openDataset(t)
	return &runner{Trial: t, engine: engine, data: data, figures: Figures{}}, err
}

// needs reports whether a row was asked for, or one that measures its work.
func (r *runner) needs(name string) bool {
	return slices.ContainsFunc(rowsNamed(r.Rows), func(row Row) bool {
		return row.Name == name || slices.Contains(row.after, name)
	})
}

func (r *runner) record(name string, figure float64) {
	if slices.Contains(r.Rows, name) {
		r.figures[name] = figure
	}
}

func (r *runner) path(store string) string { return filepath.Join(r.Dir, store) }

// open makes the named store the open one, creating it if need be.
func (r *runner) open(store string, sync bool) (err error) {
	if err := os.MkdirAll(r.path(store), 0o700); err != nil {
		return err
	}
	r.store, err = r.engine.Open(driver.Config{
		Dir:         r.path(store),
		Memory:      r.Scenario.memory(),
		Sync:        sync,
		LargeValues: r.Scenario.kind().LargeValues(),
	})
	return err
}

func (r *runner) close() error {
	store := r.store
	r.store = nil
	if store == nil {
		return nil
	}
	return store.Close()
}

// discard closes the named store and removes it, or its write-back would slow the next stage.
func (r *runner) discard(store string) error {
	return errors.Join(r.close(), os.RemoveAll(r.path(store)))
}

// offers reports whether the clients of the open store have the optional interface T.
func offers[T any](r *runner) (bool, error) {
	client := r.store.NewClient(driver.Present)
	_, ok := client.(T)
	return ok, client.Close()
}

// settle waits for the engine's own background work, and starts none.
func (r *runner) settle() error {
	if waiter, ok := r.store.(driver.Waiter); ok {
		if err := waiter.Wait(); err != nil {
			return err
		}
	}
	const quiet = 120 * time.Millisecond // Badger looks for work every 50 ms
	return proc.WaitUntilIdle(min(quiet, r.Duration/4))
}

// A task is one goroutine's share of a row. It returns its count of operations
// when it has no more to do, or as soon as w.stopped.
type task func(w *worker) int

// A taskGroup is a task and the goroutines that run it.
type taskGroup struct {
	size   int
	expect driver.Expect
	task   task
}

// An outcome is what a task group did.
type outcome struct {
	operations  int
	elapsed     time.Duration
	allocations uint64
}

func (t outcome) thousandsPerSecond() float64 {
	return float64(t.operations) / t.elapsed.Seconds() / 1000
}

func (t outcome) allocationsEach() float64 { return float64(t.allocations) / float64(t.operations) }

// Seeds are fixed, so every engine meets the same keys in the same order. A warm-up has its
// own, or a slow engine would find all its keys in its cache.
const (
	measureSeed = 1 << 20
	warmUpSeed  = 2 << 20
	fillSeed    = 3 << 20
)

// work runs a task group, for at most limit unless that is 0.
func (r *runner) work(c taskGroup, seed uint64, limit time.Duration) (outcome, error) {
	var stop atomic.Bool
	workers := make([]*worker, c.size)
	for i := range workers {
		workers[i] = newWorker(r.data, r.store.NewClient(c.expect), seed+uint64(i), &stop)
	}
	if limit > 0 {
		defer time.AfterFunc(limit, func() { stop.Store(true) }).Stop()
	}
	var (
		group      sync.WaitGroup
		operations atomic.Int64
	)
	allocated := allocations()
	start := time.Now()
	for _, w := range workers {
		group.Go(func() { operations.Add(int64(c.task(w))) })
	}
	group.Wait()
	t := outcome{int(operations.Load()), time.Since(start), allocations() - allocated}

	var err error
	for _, w := range workers {
		err = errors.Join(err, w.err, w.client.Close())
	}
	return t, err
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

// measure runs a task group and records its speed.
func (r *runner) measure(name string, c taskGroup, limit time.Duration) (t outcome, err error) {
	err = r.profiled(name, func() error {
		t, err = r.work(c, measureSeed+rowSeed(name), limit)
		return err
	})
	if err != nil {
		return t, fmt.Errorf("%s: %w", name, err)
	}
	r.record(name, t.thousandsPerSecond())
	return t, nil
}

// rowSeed keeps a row from replaying the keys that the one before it left in the caches.
func rowSeed(name string) uint64 {
	return uint64(slices.IndexFunc(AllRows(), func(row Row) bool { return row.Name == name })) << 8
}

// timeBoxed measures a row, if it is needed, on a settled store and after a warm-up.
func (r *runner) timeBoxed(name string, c taskGroup, limit time.Duration) (outcome, error) {
	if !r.needs(name) {
		return outcome{}, nil
	}
	if err := r.settle(); err != nil {
		return outcome{}, err
	}
	c, err := r.warmUp(c, warmUpSeed+rowSeed(name), limit/10)
	if err != nil {
		return outcome{}, fmt.Errorf("%s: %w", name, err)
	}
	return r.measure(name, c, limit)
}

// warmUp runs a task group briefly. An engine's call for absent keys does not win on every tree,
// so for those it tries the ordinary call too, and returns the faster task group.
func (r *runner) warmUp(c taskGroup, seed uint64, limit time.Duration) (taskGroup, error) {
	special, err := r.work(c, seed, limit)
	if err != nil || c.expect == driver.Present {
		return c, err
	}
	other := taskGroup{c.size, driver.Present, c.task}
	ordinary, err := r.work(other, seed+uint64(c.size), limit)
	if ordinary.thousandsPerSecond() > special.thousandsPerSecond() {
		return other, err
	}
	return c, err
}

// profiled runs the work of the named row, under the profiler if the trial asks for that.
func (r *runner) profiled(name string, work func() error) error {
	if r.Profile == "" || name != profiledRow(r.Rows) {
		return work()
	}
	return program.Profiled(r.Profile, work)
}

// profiledRow returns the row that does the work which the first of names measures.
func profiledRow(names []string) string {
	row := rowsNamed(names)[0]
	if len(row.after) > 0 {
		return row.after[0]
	}
	return row.Name
}

// inOrder runs steps until one fails.
func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func mebibytes(n int64) float64 { return float64(n) / (1 << 20) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
