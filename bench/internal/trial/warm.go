package trial

import (
	"errors"
	"slices"
	"time"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/bench/internal/proc"
	"github.com/winnow/winnow/internal/workload"
)

const warmStore = "warm"

// runWarm fills one store and measures all reads on it, before any row changes it.
func (r *runner) runWarm() error {
	watch, err := proc.WatchMemory()
	if err != nil {
		return err
	}
	defer watch.Close()
	recordPeak := func(name string, unit float64) func() error {
		return func() error {
			peak, err := watch.Peak()
			r.record(name, mebibytes(peak)/unit)
			return err
		}
	}
	row := func(name string, goroutines int, expect driver.Expect, operation func(*worker) int) func() error {
		return func() error {
			t, err := r.timeBoxed(name, taskGroup{goroutines, expect, repeat(operation)}, r.Duration)
			if name == "present-1" {
				r.record("allocs-get", t.allocationsEach())
			}
			return err
		}
	}
	r.data.lastKey() // found now, so that no timed scan pays for it
	return inOrder(
		func() error { return r.open(warmStore, false) },
		r.fill,
		r.warmCaches,
		row("present-1", 1, driver.Present, getPresent),
		row("present-2", 2, driver.Present, getPresent),
		row("absent-1", 1, driver.Absent, getAbsent),
		row("absent-2", 2, driver.Absent, getAbsent),
		recordPeak("budget", float64(r.Scenario.MemoryMiB)),
		r.measureHas,
		row("absent-many", 1, driver.Absent, getManyAbsent),
		row("seek", 1, driver.Present, seekAndStep),
		r.measureFullScan,
		r.measureListing,
		row("mixed-scans", 2, driver.Present, scanOrUpdate),
		row("mixed", 2, driver.Present, readOrUpdate),
		r.measureSocialGraph,
		recordPeak("memory", 1),
		func() error { return r.discard(warmStore) },
	)
}

// fill stores every record. If no row is about single puts it uses batches, which
// leave the same keys in the same memtables, sooner.
func (r *runner) fill() error {
	if !r.needs("put") {
		return inOrder(r.fillUntimed, r.settle)
	}
	var longest time.Duration
	puts := r.data.fill(func(records workload.Chooser, n int) task { return putEach(records, n, &longest) })
	t, err := r.measure("put", taskGroup{size: 1, task: puts}, 0)
	if err != nil {
		return err
	}
	if err := r.settle(); err != nil {
		return err
	}
	traffic, err1 := proc.DiskIO()
	space, err2 := proc.Allocated(r.path(warmStore))
	r.record("pause", milliseconds(longest))
	r.record("allocs-put", t.allocationsEach())
	r.record("written", mebibytes(traffic.Written))
	r.record("space", mebibytes(space))
	return errors.Join(err1, err2)
}

func (r *runner) fillUntimed() error {
	_, err := r.work(r.batchFill(), fillSeed, 0)
	return err
}

// warmCaches gives every engine the same count of random reads, however long it takes over them.
func (r *runner) warmCaches() error {
	const goroutines = 2
	reads := func(row Row) bool {
		return row.stage == warm && row.Name != "put" && !slices.Equal(row.after, []string{"put"})
	}
	if !slices.ContainsFunc(rowsNamed(r.Rows), reads) {
		return nil
	}
	_, err := r.work(taskGroup{size: goroutines, task: times(r.warmingReads()/goroutines, getPresent)}, fillSeed, 0)
	return err
}

// warmingReads returns four for each 4 KiB block that an engine has room for, which reaches 98% of those.
func (r *runner) warmingReads() int {
	cached := min(int64(r.data.count)*int64(r.data.recordSize), r.Scenario.memory())
	return int(4 * cached / int64(max(4<<10, r.data.recordSize)))
}

// measureFullScan times whole passes, and has no warm-up, which would cost another pass.
func (r *runner) measureFullScan() error {
	if !r.needs("scan") {
		return nil
	}
	if err := r.settle(); err != nil {
		return err
	}
	_, err := r.measure("scan", taskGroup{size: 1, task: repeat(scanAll)}, r.Duration/2)
	return err
}

func (r *runner) measureListing() error {
	if ok, err := offers[driver.Lister](r); err != nil || !ok || !r.needs("list") {
		return err
	}
	if err := r.settle(); err != nil {
		return err
	}
	_, err := r.measure("list", taskGroup{size: 1, task: repeat(listAll)}, r.Duration/2)
	return err
}

func (r *runner) measureHas() error {
	if ok, err := offers[driver.Tester](r); err != nil || !ok {
		return err
	}
	tests := taskGroup{size: 1, task: repeat(hasPresent)}
	if _, err := r.timeBoxed("has", tests, r.Duration); err != nil {
		return err
	}
	t, err := r.timeBoxed("allocs-has", tests, r.Duration/10)
	r.record("allocs-has", t.allocationsEach())
	return err
}

func (r *runner) measureSocialGraph() error {
	_, err := r.timeBoxed("mixgraph", taskGroup{size: 2, task: socialGraph}, r.Duration)
	return err
}
