package engine

import (
	"maps"
	"math"
	"slices"
	"sync"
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

	stripes    []paddedCount
	toMemtable atomic.Int64 // lost since the last flush

	mu     sync.Mutex
	toRuns map[uint32]int64 // likewise, by keyspace
}

type paddedCount struct {
	atomic.Int64
	_ [120]byte
}

func newScanCompactor(e *Engine) *scanCompactor {
	s := &scanCompactor{
		group: e.group, tree: e.Tree, committer: e.Committer, compactor: e.compactor, memtableSize: e.cfg.MemtableSize,
		stripes: make([]paddedCount, e.Tree.Pins.Stripes()), toRuns: map[uint32]int64{},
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
	// The stripe may have counted for other keyspaces too. On average each gets its due.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.toRuns[w.Keyspace] += lost.Swap(0); s.toRuns[w.Keyspace] >= s.compactionPrice(w.Keyspace) {
		s.worker.Kick()
	}
}

// reset follows a flush. While those keep adding runs, a compaction would not help for long.
func (s *scanCompactor) reset() {
	s.toMemtable.Store(0)
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.toRuns)
}

func (s *scanCompactor) flushPrice() int64 {
	return baseCost + s.tree.Peek().MemtableBytes()/bytesPerCost
}

// compactionPrice is that of rewriting level 0 and the run below it.
func (s *scanCompactor) compactionPrice(keyspace uint32) int64 {
	k := s.tree.Peek().Keyspaces.Find(keyspace)
	if k == nil {
		return math.MaxInt64
	}
	price := int64(baseCost)
	for _, run := range k.Version.Runs {
		if price += max(run.Entries, run.Bytes/bytesPerCost); run.Level > 0 {
			break
		}
	}
	return price
}

// due returns the keyspaces whose scans have lost enough.
func (s *scanCompactor) due() []uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.toRuns)), func(id uint32) bool { return s.toRuns[id] < s.compactionPrice(id) })
}

func (s *scanCompactor) work() error {
	ctx, due := s.group.Context(), s.due()
	compact := len(due) > 0
	flush := s.toMemtable.Load() >= s.flushPrice() || compact && s.tree.Peek().MemtableBytes() >= s.memtableSize/worthFlushing
	if compact || flush {
		defer s.reset()
	}
	if flush {
		if err := s.committer.Flush(ctx); err != nil {
			return err
		}
	}
	for _, keyspace := range due {
		if err := s.compactor.CompactLevel0(ctx, keyspace, "scans"); err != nil {
			return err
		}
	}
	return nil
}
