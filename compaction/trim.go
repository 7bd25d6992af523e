package compaction

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// sampledBlocks puts the standard error of a table's dead share under 3 points, near a tenth.
const sampledBlocks = 128

// Trim returns the plan that rewrites t where it is, without what no reader can see, or nil if t
// has left the tree. If wait is set, a running compaction is in the way.
func (p *Picker) Trim(s Situation, t *manifest.Table) (plan *Plan, wait bool) {
	pl := p.planner(s)
	for _, run := range s.Version.Runs {
		if run.Find(t.Bounds.Start) == t {
			plan = pl.complete(pl.inPlace(part(run, t)))
			plan.Reason = "dead data"
			plan.newer = s.Version.NewerThan(run.Place)
			plan.askOlder = true
			return plan, plan.conflicts(pl.Running)
		}
	}
	return nil, false
}

// Pending returns the next time after now at which much of a table will have expired, or
// base.Never, and whether a snapshot keeps entries that have expired by now.
func (p *Picker) Pending(s Situation, now int64) (at int64, snapshot bool) {
	at = base.Never
	for _, t := range s.Version.Tables() {
		if t.StaleAt > now {
			at = min(at, t.StaleAt)
		} else if t.StaleAt > s.Readers.Time {
			snapshot = true
		}
	}
	return at, snapshot
}

// covered reports whether the plan is a trim of a table that range tombstones delete whole.
func (p *Plan) covered(readers Readers) bool {
	return len(p.newer) > 0 && manifest.NewProbe(p.newer).Covers(p.bounds, readers.oldest())
}

// Sample estimates how much of its table's weight a plan from Trim would drop. It makes the trim's own decisions
// on some of the table's blocks, which are chosen by size, so that a few large values count as
// much as many small ones.
func (p *Plan) Sample(readers Readers) (dead int64, err error) {
	t := p.Inputs[0].Tables[0]
	if p.covered(readers) {
		return t.Weight(), nil
	}
	if t.Damage() != nil {
		return 0, nil
	}
	r, err := t.Reader()
	if err != nil {
		return 0, err
	}
	tombstones, err := rangeTombstones(p.Inputs)
	if err != nil {
		return 0, err
	}
	filter := newVersionFilter(p, readers, tombstones)
	stored, kept := tombstoneBytes(tombstones), int64(0)
	for _, layer := range filter.keptTombstones() {
		kept += tombstoneBytes(layer)
	}
	if t.Entries == 0 {
		return t.Size * max(stored-kept, 0) / stored, nil
	}
	share, err := p.deadShare(r, filter)
	return int64(share*float64(t.Weight()-stored)) + max(stored-kept, 0), t.NoteError(err)
}

func tombstoneBytes(tombstones []base.RangeTombstone) (total int64) {
	for _, t := range tombstones {
		total += int64(len(t.Start)+len(t.End)) + 3
	}
	return total
}

// deadShare returns the share of a table's entries, by size, that filter drops.
func (p *Plan) deadShare(r *sstable.Reader, filter *versionFilter) (float64, error) {
	blocks, err := r.Sample(sampledBlocks)
	if err != nil {
		return 0, err
	}
	var it sstable.Iterator
	it.Init(r, base.MaxSeq)
	var total, share float64
	for i, block := range blocks {
		if i == 0 || !bytes.Equal(block.Start, blocks[i-1].Start) {
			share = p.deadShareIn(&it, block, filter)
		}
		if err := it.Err(); err != nil {
			return 0, err
		}
		total += share
	}
	return total / float64(max(len(blocks), 1)), nil
}

func (p *Plan) deadShareIn(it *sstable.Iterator, span base.Range, filter *versionFilter) float64 {
	size := func(e *base.Entry) int64 { return int64(len(e.Key)+len(e.Value)+4) + blobBytes(e) }
	var scratch base.Entry
	var read, kept int64
	keep, end := p.folding(filter, nil, func(e *base.Entry, _ decision) error {
		kept += size(e)
		return nil
	})
	for e := it.SeekGE(span.Start); e != nil && base.Below(e.Key, span.End); e = it.Next() {
		read += size(e)
		_ = filter.pass(e, &scratch, keep) // keep cannot fail
	}
	_ = end()
	return float64(max(read-kept, 0)) / float64(max(read, 1))
}
