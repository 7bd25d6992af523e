package engine

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

// Costs, in the time that a compaction takes for one entry.
const (
	seekCost      = 6 // of seeking in one more run
	stepsPerCost  = 8 // steps that one more run in the merge makes dearer by that much
	flattenBase   = 100_000
	flattenBatch  = 4096 // a stripe reports this much at a time
	worthFlushing = 4    // a memtable is flushed first if it is a quarter full
)

// Filters let a lookup pass over the runs of level 0, but a scan has to merge them all, and
// a store that is no longer written could keep three of them for ever. The flattener compacts
// level 0 early, once scans have lost as much time to it as the compaction will take.
// So it never does more than double what the scans cost, and often removes most of that.
type flattener struct {
	*worker
	committer *committer
	stripes   []paddedCount
	lost      atomic.Int64
}

type paddedCount struct {
	atomic.Int64
	_ [120]byte
}

func newFlattener(c *committer) *flattener {
	f := &flattener{committer: c, stripes: make([]paddedCount, c.pins.Stripes())}
	f.worker = newWorker(c.env, "compacting for scans", 1, func() (bool, error) { return false, f.flatten() })
	return f
}

// scanned notes a scan that had to merge extra runs of level 0.
func (f *flattener) scanned(stripe, extra, seeks, steps int) {
	lost := &f.stripes[stripe]
	if extra == 0 || lost.Add(int64(extra*(seeks*seekCost+steps/stepsPerCost))) < flattenBatch {
		return
	}
	if f.lost.Add(lost.Swap(0)) >= f.price() && !f.env.ReadOnly {
		f.kick()
	}
}

// price is the entries in level 0 and in the run below it.
func (f *flattener) price() int64 {
	price := int64(flattenBase)
	for _, run := range f.committer.tree.peek().version.Runs {
		if price += run.Entries; run.Level > 0 {
			break
		}
	}
	return price
}

func (f *flattener) flatten() error {
	if f.lost.Load() < f.price() {
		return nil
	}
	defer f.lost.Store(0)
	c, ctx := f.committer, f.env.life.ctx
	if mems := c.tree.peek().mems; len(mems) > 0 && mems[0].size.Load() >= c.MemtableSize/worthFlushing {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	defer c.compactor.kick()
	t, err := c.compactor.claimManual(ctx, 0, new(base.Range), 0)
	if err != nil || t.Plan == nil {
		return err
	}
	t.Reason = "scans"
	return c.compactor.run(ctx, t)
}
