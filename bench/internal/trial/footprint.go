package trial

import (
	"errors"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/bench/internal/proc"
)

// runReopen measures the space that tables take, without the logs that an open store has too.
func (r *runner) runReopen() error {
	if err := inOrder(func() error { return r.open(loaded, false) }, r.settle, r.spotCheck, r.close); err != nil {
		return err
	}
	space, err := proc.Allocated(r.path(loaded))
	r.record("space-reopened", mebibytes(space))
	return err
}

// runSyncedFill counts the bytes written when no log can be deleted before it reaches the disk.
func (r *runner) runSyncedFill() error {
	const store = "synced-fill"
	if err := r.open(store, true); err != nil {
		return err
	}
	t, err := r.work(r.batchFill(), fillSeed, 0)
	if err != nil {
		return err
	}
	if err := inOrder(r.settle, r.spotCheck); err != nil {
		return err
	}
	traffic, err := proc.DiskIO()
	r.record("written-sync", float64(traffic.Written)/float64(t.operations)/float64(r.data.recordSize))
	return errors.Join(err, r.discard(store))
}

// runHeap measures Winnow alone: peers keep much of their memory outside the Go heap.
func (r *runner) runHeap() error {
	const (
		store         = "heap"
		valuesAllowed = 3
	)
	if err := r.open(store, false); err != nil {
		return err
	}
	subject, ok := r.store.(driver.Subject)
	if !ok {
		return nil
	}
	peak, err := proc.PeakLiveHeap(func() error { return inOrder(r.fillUntimed, subject.CompactAll) })
	if err != nil {
		return err
	}
	if err := r.spotCheck(); err != nil {
		return err
	}
	beyond := max(0, peak-valuesAllowed*int64(r.data.largestValue()))
	r.record("heap", float64(beyond)/float64(r.Scenario.memory()))
	return r.discard(store)
}

// spotCheck reads some records, for a row that has no answers of its own to check.
func (r *runner) spotCheck() error {
	const reads = 100
	_, err := r.work(taskGroup{size: 1, task: times(min(reads, r.data.count), getPresent)}, measureSeed, 0)
	return err
}
