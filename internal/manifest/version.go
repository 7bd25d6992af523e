// Package manifest holds the shape of the tree: immutable versions, the edits between
// them, and the file in which edits are made durable.
package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

// Levels is the number of levels. Level 0 has any number of runs, and the others one.
const Levels = 7

// Place names a run. Among those of level 0, a higher Order is newer; elsewhere it is 0.
type Place struct {
	Level int
	Order uint64
}

// Compare sorts places from newest to oldest.
func (p Place) Compare(o Place) int {
	return cmp.Or(cmp.Compare(p.Level, o.Level), cmp.Compare(o.Order, p.Order))
}

// Run is a sorted list of tables that do not overlap, so a lookup visits one at most.
type Run struct {
	fences base.Fences // each table's start and end
	Tables []*Table
	Place
	Totals
}

// Totals are sums over tables.
type Totals struct {
	Bytes, Entries, OldVersions, RangeDeletions, FilterKeys, FilterBytes, PrefixBytes, BlobBytes int64
}

// Weight returns the size of the tables and of the values that they refer to.
func (t Totals) Weight() int64 { return t.Bytes + t.BlobBytes }

// Sum returns the totals of tables.
func Sum(tables []*Table) (sum Totals) {
	for _, t := range tables {
		sum.Bytes += t.Size
		sum.Entries += t.Entries
		sum.OldVersions += t.OldVersions
		sum.RangeDeletions += t.RangeDeletions
		sum.FilterKeys += t.FilterKeys
		sum.FilterBytes += t.FilterBytes
		sum.PrefixBytes += t.PrefixBytes
		sum.BlobBytes += t.BlobBytes
	}
	return sum
}

// NewRun returns the run of tables, which are sorted and not empty.
func NewRun(place Place, tables []*Table) *Run {
	keys := make([][]byte, 0, 2*len(tables))
	for _, t := range tables {
		if keys = append(keys, t.Bounds.Start); t.Bounds.End != nil {
			keys = append(keys, t.Bounds.End)
		}
	}
	return &Run{base.NewFences(keys), tables, place, Sum(tables)}
}

// Find returns the table whose bounds hold key, or nil.
func (r *Run) Find(key []byte) *Table {
	if part := r.fences.Part(key); part%2 == 1 {
		return r.Tables[part/2]
	}
	return nil
}

// Bounds returns the least range that holds the run.
func (r *Run) Bounds() base.Range {
	return base.Range{Start: r.Tables[0].Bounds.Start, End: r.Tables[len(r.Tables)-1].Bounds.End}
}

// Overlapping returns the tables that overlap span.
func (r *Run) Overlapping(span base.Range) []*Table {
	rest := r.Tables[r.fences.Part(span.Start)/2:]
	return rest[:sort.Search(len(rest), func(i int) bool { return !base.Below(rest[i].Bounds.Start, span.End) })]
}

// Tombstone returns the newest range deletion over key that a read at seq sees, or nil.
func (r *Run) Tombstone(key []byte, seq uint64) (*base.RangeTombstone, error) {
	tombstones, _, err := r.TombstonesAround(key)
	return tombstones.Find(key, seq), err
}

// TombstonesAround returns the range deletions of the table whose bounds hold key, and those bounds.
// For a key between two tables it returns none, and the range between them.
func (r *Run) TombstonesAround(key []byte) (*base.Tombstones, base.Range, error) {
	part := r.fences.Part(key)
	i := part / 2
	if part%2 == 0 {
		var gap base.Range
		if i > 0 {
			gap.Start = r.Tables[i-1].Bounds.End
		}
		if i < len(r.Tables) {
			gap.End = r.Tables[i].Bounds.Start
		}
		return nil, gap, nil
	}
	t := r.Tables[i]
	if t.RangeDeletions == 0 {
		return nil, t.Bounds, nil
	}
	reader, err := t.Reader()
	if err != nil {
		return nil, t.Bounds, err
	}
	return reader.Tombstones(), t.Bounds, nil
}

// Version is the tables of a keyspace at one moment.
type Version struct {
	// Runs go from newest to oldest: whatever one has for a key is newer than what
	// the later ones have.
	Runs []*Run
	// Blobs are the files that the tables refer to, each with its live bytes.
	Blobs Blobs
	refs  atomic.Int32
}

// Level returns the runs of a level.
func (v *Version) Level(level int) []*Run {
	from := sort.Search(len(v.Runs), func(i int) bool { return v.Runs[i].Level >= level })
	to := sort.Search(len(v.Runs), func(i int) bool { return v.Runs[i].Level > level })
	return v.Runs[from:to]
}

// OlderThan returns the runs that come after place.
func (v *Version) OlderThan(place Place) []*Run {
	return v.Runs[sort.Search(len(v.Runs), func(i int) bool { return v.Runs[i].Compare(place) > 0 }):]
}

// Tables yields every table with its place.
func (v *Version) Tables() iter.Seq2[Place, *Table] {
	return func(yield func(Place, *Table) bool) {
		for _, run := range v.Runs {
			for _, t := range run.Tables {
				if !yield(run.Place, t) {
					return
				}
			}
		}
	}
}

// Files yields every table and blob file.
func (v *Version) Files() iter.Seq[Stored] {
	return func(yield func(Stored) bool) {
		for _, t := range v.Tables() {
			if !yield(t) {
				return
			}
		}
		for _, u := range v.Blobs {
			if !yield(u.BlobFile) {
				return
			}
		}
	}
}

// Ref keeps the version's files until Unref. Only the first Ref may find the count at zero.
func (v *Version) Ref() {
	if v.refs.Add(1) == 1 {
		for _, t := range v.Tables() {
			t.versions.Add(1)
		}
		for _, u := range v.Blobs {
			u.versions.Add(1)
			u.committed.Store(true)
		}
	}
}

// Unref returns the files that no version holds any longer.
func (v *Version) Unref() (unused []Stored) {
	if v.refs.Add(-1) == 0 {
		for _, t := range v.Tables() {
			if t.versions.Add(-1) == 0 {
				unused = append(unused, t)
			}
		}
		for _, u := range v.Blobs {
			if u.versions.Add(-1) == 0 {
				unused = append(unused, u.BlobFile)
			}
		}
	}
	return unused
}

// With returns the version that results from dropping and then adding tables.
// Runs that do not change are shared.
func (v *Version) With(drop []uint64, add []Placed) (*Version, error) {
	changed := map[Place][]*Table{}
	var removed, added []*Table
	for _, a := range add {
		changed[a.Place] = append(changed[a.Place], a.Table)
		added = append(added, a.Table)
	}
	drop = slices.Sorted(slices.Values(drop))
	dropped := func(t *Table) bool {
		_, found := slices.BinarySearch(drop, t.Number)
		return found
	}
	for _, t := range v.Tables() {
		if dropped(t) {
			removed = append(removed, t)
		}
	}
	next := &Version{Blobs: v.Blobs.with(removed, added)}
	if i := slices.IndexFunc(next.Blobs, func(u BlobUse) bool { return u.Unused() < 0 }); i >= 0 {
		return nil, fmt.Errorf("tables refer to more than blob file %d holds", next.Blobs[i].Number)
	}
	for _, run := range v.Runs {
		if changed[run.Place] == nil && !slices.ContainsFunc(run.Tables, dropped) {
			next.Runs = append(next.Runs, run)
		} else {
			changed[run.Place] = append(slices.DeleteFunc(slices.Clone(run.Tables), dropped), changed[run.Place]...)
		}
	}
	for place, tables := range changed {
		slices.SortFunc(tables, func(a, b *Table) int { return bytes.Compare(a.Bounds.Start, b.Bounds.Start) })
		for i := 1; i < len(tables); i++ {
			if tables[i-1].Bounds.Overlaps(tables[i].Bounds) {
				return nil, fmt.Errorf("tables %d and %d overlap in level %d", tables[i-1].Number, tables[i].Number, place.Level)
			}
		}
		if len(tables) > 0 {
			next.Runs = append(next.Runs, NewRun(place, tables))
		}
	}
	slices.SortFunc(next.Runs, func(a, b *Run) int { return a.Compare(b.Place) })
	return next, nil
}
