package manifest

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/sstable"
)

// A Probe asks some runs about keys, for a compaction that looks beyond its inputs. Where a table
// cannot be read, it gives the answer on which nothing is dropped.
type Probe struct {
	runs    []*Run
	readers []probeReader // by run
}

type probeReader struct {
	sstable.Iterator
	seq uint64
}

// NewProbe returns a probe of runs.
func NewProbe(runs []*Run) *Probe { return &Probe{runs, make([]probeReader, len(runs))} }

// MayHave reports whether a run's filter passes key.
func (p *Probe) MayHave(key []byte) bool {
	var hashes sstable.Hashes
	for _, run := range p.runs {
		if t := run.Find(key); t != nil {
			passes := true
			t.pinned(func(r *sstable.Reader) { passes = r.Ask(r.Locate(key, &hashes)) != sstable.Absent })
			if passes {
				return true
			}
		}
	}
	return false
}

// Has reports whether a read at seq finds a put or a deletion of key in a run, or a range tombstone over it.
func (p *Probe) Has(key []byte, seq uint64) (found bool) {
	var hashes sstable.Hashes
	for i := 0; i < len(p.runs) && !found; i++ {
		t, it := p.runs[i].Find(key), &p.readers[i]
		if t == nil || t.Damage() != nil {
			continue
		}
		t.pinned(func(r *sstable.Reader) {
			if found = r.Tombstones().Find(key, seq) != nil; found || r.Ask(r.Locate(key, &hashes)) == sstable.Absent {
				return
			}
			if it.Reader() != r || it.seq != seq {
				it.Init(r, seq)
				it.seq = seq
			}
			e := it.Get(key)
			for e != nil && e.Kind == base.KindMerge && bytes.Equal(e.Key, key) {
				e = it.Next()
			}
			found = e != nil && bytes.Equal(e.Key, key)
		})
	}
	return found
}

// Covers reports whether a read at seq finds range tombstones over all of span.
func (p *Probe) Covers(span base.Range, seq uint64) bool {
	for i := 0; i < len(p.runs); i++ {
		if tombstone, _ := p.runs[i].Tombstone(span.Start, seq); tombstone != nil {
			if tombstone.Covers(span) {
				return true
			}
			span.Start, i = tombstone.End, -1
		}
	}
	return false
}

// pinned runs read under a pin, unless the table cannot be opened.
func (t *Table) pinned(read func(*sstable.Reader)) {
	pin, err := t.set.Cache.Enter()
	if err != nil {
		return
	}
	defer pin.Leave()
	if r, err := t.Reader(); err == nil {
		read(r)
	}
}

// NewerThan returns the runs that come before place.
func (v *Version) NewerThan(place Place) []*Run {
	n := 0
	for n < len(v.Runs) && v.Runs[n].Compare(place) < 0 {
		n++
	}
	return v.Runs[:n]
}
