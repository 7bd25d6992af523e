package read

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/merge"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// sources merges a transaction's writes, the memtables and the runs, in that order, and knows their
// range deletions. Each gives a key once, or a placeholder. It keeps its buffers from one scan to the next.
type sources struct {
	merge.Iterator
	deleters []deleter
	firstMem int // the index of the first memtable: 1 in a transaction that has written
	firstRun int

	tables   []*tree.Memtable // by source, from firstMem
	mems     []*memtable.Iterator
	runs     []*manifest.RunIterator
	usedRuns int
}

// A deleter is a source that has range deletions.
type deleter struct {
	source     int
	seq        uint64
	tombstones *base.Tombstones // or else those of run
	run        *manifest.Run
}

func (s *sources) add(source base.Iterator, tombstones *base.Tombstones, seq uint64) {
	if tombstones != nil {
		s.deleters = append(s.deleters, deleter{source: len(s.Sources), seq: seq, tombstones: tombstones})
	}
	s.Sources = append(s.Sources, source)
}

// addState appends everything of a keyspace in state that overlaps span.
func (s *sources) addState(state tree.ReadState, k *manifest.Keyspace, span base.Range) {
	s.firstMem = len(s.Sources)
	for _, m := range state.View.Mems {
		t := m.In(k.ID)
		if t == nil || m.After >= state.Seq {
			continue
		}
		it := reuse(&s.mems, len(s.tables))
		it.InitScan(t, state.Seq)
		it.StopAt(span.End)
		s.tables = append(s.tables, m)
		s.add(it, t.Tombstones(), state.Seq)
	}
	s.firstRun = len(s.Sources)
	for _, run := range k.Version.Runs {
		if !run.Bounds().Overlaps(span) {
			continue
		}
		if run.RangeDeletions > 0 {
			s.deleters = append(s.deleters, deleter{source: len(s.Sources), seq: state.Seq, run: run})
		}
		it := reuse(&s.runs, s.usedRuns)
		it.InitScan(run, span, state.Seq)
		it.Table.LateValues = true // most of those that a seek comes to are never asked for
		s.usedRuns++
		s.Sources = append(s.Sources, it)
	}
}

func reuse[T any](list *[]*T, i int) *T {
	if i == len(*list) {
		*list = append(*list, new(T))
	}
	return (*list)[i]
}

// extraRuns returns how many runs a compaction of level 0 would take out of the scan.
func (s *sources) extraRuns() (extra int) {
	for _, it := range s.runs[:max(s.usedRuns-1, 0)] {
		if it.Run().Level == 0 {
			extra++
		}
	}
	return extra
}

// A cover is what range deletions do to the keys around one.
type cover struct {
	tombstone *base.RangeTombstone // the newest over the key, or nil
	source    int                  // which has it
	// Throughout extent, if it is known, that is still the newest tombstone, or there is still none.
	extent base.Range
	known  bool
}

// deletes reports whether the cover deletes e, which came from the given source.
func (c *cover) deletes(e *base.Entry, source int) bool {
	return c.tombstone != nil && c.source <= source && e.Seq < c.tombstone.Seq
}

// coverAt looks no further than the newest source that has a tombstone over key. That deletes all
// that an older one does.
func (s *sources) coverAt(key []byte) (cover, error) {
	var c cover
	for _, d := range s.deleters {
		tombstones := d.tombstones
		if d.run != nil {
			found, bounds, err := d.run.TombstonesAround(key)
			if err != nil {
				return cover{}, err
			}
			tombstones = found
			c.extent = c.extent.Intersect(bounds)
		}
		if gap, none := tombstones.Gap(key, d.seq); none {
			c.extent = c.extent.Intersect(gap)
			continue
		}
		c.tombstone, c.source = tombstones.Find(key, d.seq), d.source
		c.extent = c.extent.Intersect(c.tombstone.Range)
		c.known = !tombstones.NewerIn(c.extent, c.tombstone.Seq)
		return c, nil
	}
	c.known = true
	return c, nil
}

// skipEmpty moves the sources through an empty range, in which the scan stands on key, as far as nothing
// has been put there since. It reports whether any could go on. The scan reads at seq, and latest is the
// store's last write.
//
// No source goes further than an older one, whose entries it may delete.
func (s *sources) skipEmpty(empty *emptyRange, skip base.Range, key []byte, reverse bool, seq, latest uint64) bool {
	stopAt := func(put []byte) {
		switch order := bytes.Compare(put, key); {
		case !skip.Contains(put):
		case reverse && order < 0:
			skip.Start = base.Successor(put)
		case !reverse && order > 0:
			skip.End = put
		}
	}
	source := len(s.Sources) - 1
	for ; source >= s.firstMem && s.findPutsSince(source, empty, seq, latest, stopAt); source-- {
		s.SkipIn(source, skip)
	}
	return source < len(s.Sources)-1
}

// findPutsSince gives found every key that a source may have had put in an empty range since it was found
// so. It returns false if that would take longer than stepping over the dead keys.
func (s *sources) findPutsSince(source int, empty *emptyRange, seq, latest uint64, found func(key []byte)) bool {
	if seq == empty.seq {
		return true
	}
	if source >= s.firstRun {
		tables := s.runs[source-s.firstRun].Run().Overlapping(empty.Range)
		return !slices.ContainsFunc(tables, func(t *manifest.Table) bool { return t.NewestWrite > empty.seq })
	}
	m := s.tables[source-s.firstMem]
	last := min(seq, m.LastSeq())
	if last <= empty.seq {
		return true
	}
	writes := min(m.LastSeq(), latest) - max(empty.seq, m.After)
	if writes > uint64(empty.entries) {
		return false
	}
	s.Steps += int64(writes)
	m.In(empty.keyspace).EachPutSince(empty.seq, last, found)
	return true
}

// release adds what the scan did to stats, and lets go of its state.
func (s *sources) release(stats *metrics.Stripe) {
	for _, it := range s.mems[:len(s.tables)] {
		it.Release()
	}
	for _, it := range s.runs[:s.usedRuns] {
		stats.TakeReads(&it.Table.Reads)
		if asked := it.Verdicts[sstable.Absent] + it.Verdicts[sstable.Maybe]; asked > 0 {
			counts := &stats.Levels[it.Run().Level]
			counts.PrefixSkips.Add(it.Verdicts[sstable.Absent])
			counts.Passes.Add(it.Verdicts[sstable.Maybe])
		}
		clear(it.Verdicts[:])
		it.Release()
	}
	stats.Steps.Add(s.Steps)
	s.Steps = 0
	s.Release()
	clear(s.deleters)
	clear(s.tables)
	s.deleters = s.deleters[:0]
	s.tables = s.tables[:0]
	s.usedRuns = 0
}
