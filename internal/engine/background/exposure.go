package background

import (
	"cmp"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// blockEntries is about the most entries by which an estimate in whole blocks falls short.
const blockEntries = 128

// exposure returns the most of t's weight that the writes after through, in the newer runs, are likely
// to hide. At the least effort only deletions count. It reads no data block of t.
func exposure(t *manifest.Table, newer []*manifest.Run, through uint64, effort Effort) int64 {
	var entries int64
	for _, run := range newer {
		for _, n := range run.Overlapping(t.Bounds) {
			switch {
			case n.NewestWrite <= through:
			case n.RangeDeletions > 0 && deletesRangeIn(n, t):
				return t.Weight()
			case effort > Busy:
				entries += entriesIn(n, t)
			case n.Deletions > 0:
				entries += min(n.Deletions, entriesIn(n, t))
			}
		}
	}
	return hiddenBytes(t, entries)
}

func deletesRangeIn(n, t *manifest.Table) bool {
	r, err := n.Reader()
	return err == nil && r.Tombstones().NewerIn(t.Bounds, 0)
}

// entriesIn estimates how many entries n has within the bounds of t. A few are counted, since a table
// with keys at both ends of the store overlaps every other, and has nothing in most of them.
func entriesIn(n, t *manifest.Table) int64 {
	bytes, keys, err := n.Estimate(t.Bounds)
	if err != nil {
		return n.Entries
	}
	estimate := max(keys, int64(float64(n.Entries)*float64(bytes)/float64(n.Size)))
	if estimate <= blockEntries {
		if count, ok := countUpTo(n, t.Bounds, blockEntries); ok {
			return count
		}
	}
	return min(n.Entries, estimate+blockEntries)
}

// countUpTo returns how many entries t has in span, and false if they are more than most, or cannot be read.
func countUpTo(t *manifest.Table, span base.Range, most int64) (count int64, ok bool) {
	r, err := t.Reader()
	if err != nil {
		return 0, false
	}
	var it sstable.Iterator
	it.Init(r, base.MaxSeq)
	for e := it.SeekGE(span.Start); e != nil && base.Below(e.Key, span.End) && count <= most; e = it.Next() {
		count++
	}
	return count, count <= most && it.Err() == nil
}

// hiddenBytes returns the most that so many of t's entries can take.
func hiddenBytes(t *manifest.Table, entries int64) int64 {
	largest := cmp.Or(t.LargestEntry, t.Size)
	for _, u := range t.Blobs {
		largest = max(largest, t.LargestEntry+u.Bytes)
	}
	return int64(min(float64(entries)*float64(largest+8), float64(t.Weight())))
}

// ownGarbage returns the most bytes of t that are likely to be dead whatever lies above it: its
// tombstones, and what it kept for snapshots.
func ownGarbage(t *manifest.Table) int64 {
	if t.RangeDeletions > 0 {
		return t.Weight()
	}
	return min(hiddenBytes(t, t.OldVersions)+int64(float64(t.Size)*float64(t.Deletions)/float64(t.Entries)), t.Weight())
}
