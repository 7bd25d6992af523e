package trial

import (
	"fmt"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/bench/internal/proc"
)

// runDisk is for a store whose reads go to the disk. If the free memory is limited, the fill has left
// the page cache full of the store, as it is in a steady state. If not, each row starts with none of it there.
func (r *runner) runDisk() error {
	const goroutines = 32
	row := func(name string, expect driver.Expect, operation func(*worker) int) func() error {
		return func() error { return r.measureDiskReads(name, taskGroup{goroutines, expect, repeat(operation)}) }
	}
	r.data.lastKey() // found now, so that no timed scan pays for it
	return inOrder(
		func() error { return r.open(loaded, false) },
		row("disk-get", driver.Present, getPresent),
		row("disk-absent", driver.Absent, getAbsent),
		row("disk-seek", driver.Present, seekAndStep), // last, since scans can start compactions
	)
}

// measureDiskReads warms up for as long as it measures, since filters and indexes come from the disk too.
func (r *runner) measureDiskReads(name string, c taskGroup) error {
	if !r.needs(name) {
		return nil
	}
	if r.Scenario.FreeMiB == 0 {
		if err := inOrder(r.settle, r.close, r.openCold); err != nil {
			return err
		}
	}
	c, err := r.warmUp(c, warmUpSeed+rowSeed(name), r.Duration)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := r.settle(); err != nil {
		return err
	}
	before, err := proc.DiskIO()
	if err != nil {
		return err
	}
	t, err := r.measure(name, c, r.Duration)
	if err != nil {
		return err
	}
	after, err := proc.DiskIO()
	r.record(name+"-read", float64(after.Read-before.Read)/(1<<10)/float64(t.operations))
	return err
}
