package engine

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/read"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
)

// Costs, in the time that a compaction takes for one entry.
const (
	seekCost      = 6  // of seeking in one more run
	stepsPerCost  = 8  // steps that one more run in the merge makes dearer by that much
	deadPerCost   = 4  // dead keys that a scan steps over in that time
	bytesPerCost  = 96 // that a compaction or a flush writes in that time
	baseCost      = 100_000
	reportedAt    = 4096 // a stripe reports this much at a time
	worthFlushing = 4    // a memtable is flushed before a compaction if it is a quarter full
)

// Filters let a lookup pass over the runs of level 0, but a scan has to merge them all, and a store
// that is no longer written could keep three of them for ever. The scanCompactor compacts level 0
// early, once scans have lost as much time to it as that will take. Likewise it flushes a memtable
// whose dead keys scans keep stepping over. So it never does more than double what the scans cost.
type scanCompactor struct {
	worker       *work.Worker
	group        *work.Group
	tree         *tree.Tree
	committer    *commit.Committer
	compactor    *background.Compactor
	memtableSize int64

	stripes            []paddedCount
	toRuns, toMemtable atomic.Int64 // lost since the last flush
}

type paddedCount struct {
	atomic.Int64
	_ [120]byte
}

func newScanCompactor(e *Engine) *scanCompactor {
	s := &scanCompactor{
		group: e.group, tree: e.Tree, committer: e.Committer, compactor: e.compactor, memtableSize: e.cfg.MemtableSize,
		stripes: make([]paddedCount, e.Tree.Pins.Stripes()),
	}
	s.worker = e.group.NewWorker("compacting for scans", 1, func() (bool, error) { return false, s.work() })
	return s
}

func (s *scanCompactor) wasted(stripe int, w read.Waste) {
	if w.DeadInMemory > 0 && s.toMemtable.Add(int64(w.DeadInMemory/deadPerCost)) >= s.flushPrice() {
		s.worker.Kick()
	}
	lost := &s.stripes[stripe]
	if lost.Add(int64(w.ExtraRuns*(w.Seeks*seekCost+w.Steps/stepsPerCost))) < reportedAt {
		return
	}
	if s.toRuns.Add(lost.Swap(0)) >= s.compactionPrice() {
		s.worker.Kick()
	}
}

// reset follows a flush. While those keep adding runs, a compaction would not help for long.
func (s *scanCompactor) reset() {
	s.toRuns.Store(0)
	s.toMemtable.Store(0)
}

func (s *scanCompactor) flushPrice() int64 {
	return baseCost + s.tree.Peek().MemtableBytes()/bytesPerCost
}

// compactionPrice is that of rewriting level 0 and the run below it.
func (s *scanCompactor) compactionPrice() int64 {
	price := int64(baseCost)
	for _, run := range s.tree.Peek().Version.Runs {
		if price += max(run.Entries, run.Bytes/bytesPerCost); run.Level > 0 {
			break
		}
	}
	return price
}

func (s *scanCompactor) work() error {
	ctx := s.group.Context()
	compact := s.toRuns.Load() >= s.compactionPrice()
	flush := s.toMemtable.Load() >= s.flushPrice() || compact && s.tree.Peek().MemtableBytes() >= s.memtableSize/worthFlushing
	if compact || flush {
		defer s.reset()
	}
	if flush {
		if err := s.committer.Flush(ctx); err != nil {
			return err
		}
	}
	if !compact {
		return nil
	}
	return s.compactor.CompactLevel0(ctx, "scans")
}
