package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// A level's false positives are compared with the model each time a stripe has counted
// this many more, and are worth a warning at this many times the expected rate.
const (
	rateCheckEvery = 256
	alarmingFactor = 5
)

// counters are the store's statistics. Those that readers write are striped.
type counters struct {
	stripes []stripe

	_                                         [64]byte
	flushes, compactions                      atomic.Int64
	flushedLogBytes, tableBytes, tableEntries atomic.Int64
	stalled, backgroundErrors, damagedFilters atomic.Int64

	mu      sync.Mutex // guards what follows
	checked [manifest.Levels]FilterCounts
	alarmed [manifest.Levels]bool
}

type stripe struct {
	levels                    [manifest.Levels]levelCounters
	blocks, misses, iterators atomic.Int64
	_                         [136]byte
}

type levelCounters struct{ skips, prefixSkips, passes, falsePositives atomic.Int64 }

func newCounters(stripes int) *counters { return &counters{stripes: make([]stripe, stripes)} }

// take adds reads to the stripe, clears them, and returns what they were.
func (s *stripe) take(reads *sstable.Reads) sstable.Reads {
	taken := *reads
	if *reads = (sstable.Reads{}); taken.Blocks > 0 {
		s.blocks.Add(taken.Blocks)
	}
	if taken.Misses > 0 {
		s.misses.Add(taken.Misses)
	}
	return taken
}

func (c *counters) wrote(tables []*manifest.Table) {
	sum := manifest.Sum(tables)
	c.tableBytes.Add(sum.Bytes)
	c.tableEntries.Add(sum.Entries)
}

func (c *counters) stalledSince(t time.Time) { c.stalled.Add(int64(time.Since(t))) }

// FilterCounts are the answers that a level's filters have given.
type FilterCounts struct {
	Skips          int64 // to lookups
	PrefixSkips    int64 // to scans
	Passes         int64 // maybes that were right, or that a scan did not check
	FalsePositives int64
}

func (c *counters) level(level int) (sum FilterCounts) {
	for i := range c.stripes {
		l := &c.stripes[i].levels[level]
		sum = FilterCounts{
			sum.Skips + l.skips.Load(), sum.PrefixSkips + l.prefixSkips.Load(),
			sum.Passes + l.passes.Load(), sum.FalsePositives + l.falsePositives.Load(),
		}
	}
	return sum
}

// countMaybe counts a filter's maybe, now that the table has given the truth.
func (e *Engine) countMaybe(counts *levelCounters, run *manifest.Run, right bool) {
	if right {
		counts.passes.Add(1)
	} else if counts.falsePositives.Add(1)%rateCheckEvery == 0 {
		e.checkRate(run.Level)
	}
}

// checkRate warns when a level's rate since the last check goes far above the model's.
func (e *Engine) checkRate(level int) {
	c := e.stats
	if !c.mu.TryLock() {
		return
	}
	defer c.mu.Unlock()
	now, before := c.level(level), c.checked[level]
	wrong, expected := now.FalsePositives-before.FalsePositives, 0.0
	if wrong < rateCheckEvery/2 {
		return
	}
	for _, run := range e.tree.peek().version.Level(level) {
		expected = max(expected, compaction.Rate(run.Tables))
	}
	observed := float64(wrong) / float64(wrong+now.Skips-before.Skips)
	alarming := expected > 0 && observed > alarmingFactor*expected
	if alarming && !c.alarmed[level] {
		e.Logger.Warn("filters pass far more absent keys than they should: the same few are looked up again and again, "+
			"or somebody chooses them (see FilterOptions.Keyed)", "level", level, "observed", observed, "expected", expected)
	}
	c.checked[level], c.alarmed[level] = now, alarming
}

// Stats is the counters and the shape of the store at about one moment.
type Stats struct {
	Version *manifest.Version
	Filters [manifest.Levels]FilterCounts

	MemtableBytes, CacheBytes, LogDiskBytes int64
	Blocks, Misses                          int64
	Flushes, Compactions, Debt              int64
	UserBytes, LogBytes, TableBytes         int64
	BackgroundErrors, DamagedFilters        int64
	Iterators, Snapshots                    int
	Stalled                                 time.Duration
}

// Version returns the current version, for its shape alone.
func (e *Engine) Version() *manifest.Version { return e.tree.peek().version }

// Stats returns the statistics. It does not wait for a stalled writer.
func (e *Engine) Stats() Stats {
	c, v := e.stats, e.tree.peek()
	s := Stats{
		Version: v.version, CacheBytes: e.shelf.Cache.Bytes(), Debt: e.picker.Debt(v.version),
		Flushes: c.flushes.Load(), Compactions: c.compactions.Load(), Stalled: time.Duration(c.stalled.Load()),
		UserBytes: e.committer.userBytes.Load(), LogBytes: c.flushedLogBytes.Load(), TableBytes: c.tableBytes.Load(),
		BackgroundErrors: c.backgroundErrors.Load(), DamagedFilters: c.damagedFilters.Load(),
	}
	for _, m := range v.mems {
		if s.MemtableBytes += m.size.Load(); m.log != nil {
			used, allocated := m.log.Size()
			s.LogBytes, s.LogDiskBytes = s.LogBytes+used, s.LogDiskBytes+allocated
		}
	}
	for level := range s.Filters {
		s.Filters[level] = c.level(level)
	}
	for i := range c.stripes {
		s.Blocks, s.Misses = s.Blocks+c.stripes[i].blocks.Load(), s.Misses+c.stripes[i].misses.Load()
		s.Iterators += int(c.stripes[i].iterators.Load())
	}
	e.tree.mu.Lock()
	defer e.tree.mu.Unlock()
	s.Snapshots = e.tree.snapshots.Len()
	return s
}
