package engine

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/merge"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// sources merges the memtables and runs of a moment, and knows their range deletions.
// It keeps its buffers from one scan to the next.
type sources struct {
	merge.Iterator
	mems     []*memtable.Iterator
	runs     []*manifest.RunIterator
	usedMems int
	usedRuns int
	inMemory int // the sources below this index point into a memtable or a transaction
	deleters []deleter
	// versioned is set if some source may give several entries for one key.
	versioned bool
}

// A deleter is a source that has range deletions.
type deleter struct {
	source     int
	seq        uint64
	tombstones *base.Tombstones // or else those of run
	run        *manifest.Run
}

// add appends a source that is in memory.
func (s *sources) add(source base.Iterator, tombstones *base.Tombstones, seq uint64) {
	if tombstones != nil {
		s.deleters = append(s.deleters, deleter{source: len(s.Sources), seq: seq, tombstones: tombstones})
	}
	s.Sources = append(s.Sources, source)
	s.inMemory = len(s.Sources)
}

// addMoment appends everything at m that overlaps span.
func (s *sources) addMoment(m moment, span base.Range) {
	for _, mem := range m.view.mems {
		it := reuse(&s.mems, &s.usedMems)
		it.Init(mem.Table, m.seq)
		s.add(it, mem.Tombstones(), m.seq)
	}
	for _, run := range m.view.version.Runs {
		if !run.Bounds().Overlaps(span) {
			continue
		}
		if run.RangeDeletions > 0 {
			s.deleters = append(s.deleters, deleter{source: len(s.Sources), seq: m.seq, run: run})
		}
		s.versioned = s.versioned || run.OldVersions > 0
		it := reuse(&s.runs, &s.usedRuns)
		it.Init(run, span, m.seq)
		s.Sources = append(s.Sources, it)
	}
}

func reuse[T any](list *[]*T, used *int) *T {
	if *used == len(*list) {
		*list = append(*list, new(T))
	}
	*used++
	return (*list)[*used-1]
}

// alone reports whether the current entry is in a table, and surely the only one of its key.
func (s *sources) alone() bool { return !s.versioned && s.Source() >= s.inMemory && s.Alone() }

// extraRuns returns how many runs a compaction of level 0 would take out of the scan.
func (s *sources) extraRuns() (extra int) {
	for _, it := range s.runs[:max(s.usedRuns-1, 0)] {
		if it.Run().Level == 0 {
			extra++
		}
	}
	return extra
}

// deletion returns a range deletion that deletes e, which came from the given source,
// and the source that it is in. Only that source and newer ones can have one.
func (s *sources) deletion(e *base.Entry, source int) (span *base.RangeTombstone, in int, err error) {
	for _, d := range s.deleters {
		if d.source > source {
			break
		}
		if d.run == nil {
			span = d.tombstones.Find(e.Key, d.seq)
		} else if span, err = d.run.Tombstone(e.Key, d.seq); err != nil {
			return nil, 0, err
		}
		if span != nil && span.Seq > e.Seq {
			return span, d.source, nil
		}
	}
	return nil, 0, nil
}

// release adds what the scan did to stats, and lets go of its moment.
func (s *sources) release(stats *stripe) {
	for _, it := range s.mems[:s.usedMems] {
		it.Release()
	}
	for _, it := range s.runs[:s.usedRuns] {
		stats.take(&it.Table.Reads)
		if asked := it.Verdicts[sstable.Absent] + it.Verdicts[sstable.Maybe]; asked > 0 {
			counts := &stats.levels[it.Run().Level]
			counts.prefixSkips.Add(it.Verdicts[sstable.Absent])
			counts.passes.Add(it.Verdicts[sstable.Maybe])
		}
		clear(it.Verdicts[:])
		it.Release()
	}
	s.Release()
	clear(s.deleters)
	s.usedMems, s.usedRuns, s.inMemory, s.deleters, s.versioned = 0, 0, 0, s.deleters[:0], false
}
