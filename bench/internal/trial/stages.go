package trial

import (
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/bench/internal/proc"
)

// loaded names the store that the load stage leaves to those after it.
const loaded = "loaded"

// run carries out a stage. Only the crash stage leaves a store open.
func (r *runner) run(s stage) (err error) {
	switch s {
	case crash:
		return inOrder(func() error { return r.open(loaded, true) }, r.fillLog)
	case warm:
		err = r.runWarm()
	case load:
		err = inOrder(func() error { return r.open(loaded, false) }, r.fillByBatches, r.settle)
	case reopen:
		err = r.runReopen()
	case disk:
		err = r.runDisk()
	case cold:
		err = r.runCold()
	case recovery:
		err = r.runRecovery()
	case synced:
		err = r.runSynced()
	case syncedFill:
		err = r.runSyncedFill()
	case heap:
		err = r.runHeap()
	case prefixes:
		err = r.runPrefixes()
	default:
		err = fmt.Errorf("no stage %q", s)
	}
	return errors.Join(err, r.close())
}

func (r *runner) batchFill() taskGroup {
	if r.engine.ReadsOnly {
		return taskGroup{size: 1, task: putBatches(r.data.sorted(), r.data.count)}
	}
	return taskGroup{size: 1, task: r.data.fill(putBatches)}
}

func (r *runner) fillByBatches() error {
	_, err := r.measure("batch", r.batchFill(), 0)
	return err
}

// logRecords returns how many records make 30 MB, which is under half a memtable of 64 MiB.
// A smaller memtable or store gets fewer.
func (r *runner) logRecords() int {
	size := min(30_000_000, r.Scenario.memory()*30_000_000/(384<<20))
	return max(1, min(int(size)/r.data.recordSize, r.data.count))
}

// fillLog adds new records to a store that syncs.
func (r *runner) fillLog() error {
	n := r.logRecords()
	_, err := r.work(taskGroup{size: 1, task: putBatches(r.data.extra(n), n)}, fillSeed, 0)
	return err
}

// timeOpen measures from the call that opens the loaded store to its first answer.
func (r *runner) timeOpen(name string) error {
	return r.profiled(name, func() error {
		start := time.Now()
		if err := r.open(loaded, false); err != nil {
			return err
		}
		_, err := r.work(taskGroup{size: 1, task: times(1, getPresent)}, warmUpSeed, 0)
		r.record(name, milliseconds(time.Since(start)))
		return err
	})
}

func (r *runner) runRecovery() error {
	if err := r.timeOpen("open-killed"); err != nil {
		return err
	}
	n := r.logRecords()
	_, err := r.work(taskGroup{size: 1, task: getEach(r.data.extra(n), n)}, measureSeed, 0)
	return err
}

func (r *runner) runCold() error {
	if err := proc.Evict(r.path(loaded)); err != nil {
		return err
	}
	before, err := proc.DiskIO()
	if err != nil {
		return err
	}
	if err := r.timeOpen("open-clean"); err != nil {
		return err
	}
	after, err := proc.DiskIO()
	if err != nil {
		return err
	}
	r.record("open-read", mebibytes(after.Read-before.Read))
	if !r.needs("cold") {
		return nil
	}
	return inOrder(r.settle, r.close, r.readCold)
}

// readCold runs after the store was opened and closed once more, so that no engine replays a
// log and warms its tables by that. The count of reads is fixed, and small beside the store:
// in a fixed time, a faster engine would warm more of it.
func (r *runner) readCold() error {
	const (
		goroutines = 32
		mostReads  = 20_000
	)
	if err := r.openCold(); err != nil {
		return err
	}
	blocks := min(r.data.count, int(int64(r.data.count)*int64(r.data.recordSize)/(4<<10)))
	each := max(1, min(blocks/4, mostReads)/goroutines)
	_, err := r.measure("cold", taskGroup{size: goroutines, task: times(each, getPresent)}, 0)
	return err
}

// openCold opens the loaded store with none of it in the page cache.
func (r *runner) openCold() error {
	if err := proc.Evict(r.path(loaded)); err != nil {
		return err
	}
	return r.open(loaded, false)
}

// runSynced gives each row a new store, so that it starts at a known place in a log.
func (r *runner) runSynced() error {
	for _, row := range []struct {
		name       string
		goroutines int
		deep       bool
	}{{"sync-1", 1, false}, {"sync-32", 32, false}, {"sync-deep-1", 1, true}, {"sync-deep-32", 32, true}} {
		if !r.needs(row.name) {
			continue
		}
		if err := r.open(row.name, true); err != nil {
			return err
		}
		if row.deep {
			if err := r.fillLog(); err != nil {
				return err
			}
		}
		if _, err := r.timeBoxed(row.name, taskGroup{size: row.goroutines, task: repeat(putAnywhere)}, r.Duration/2); err != nil {
			return err
		}
		if err := r.close(); err != nil {
			return err
		}
	}
	return r.timeEmptyCall()
}

func (r *runner) timeEmptyCall() error {
	const calls = 200_000
	if !r.needs("cgo") {
		return nil
	}
	if err := r.open("cgo", false); err != nil {
		return err
	}
	cgoStore, ok := r.store.(driver.CgoStore)
	if !ok {
		return nil
	}
	return r.profiled("cgo", func() error {
		start := time.Now()
		for range calls {
			cgoStore.EmptyCall()
		}
		r.record("cgo", float64(time.Since(start))/calls)
		return nil
	})
}
