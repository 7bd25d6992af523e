package compaction

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// garbageShare is the share of what it rewrites that a compaction must free, to be
// run for that alone.
const garbageShare = 0.15

// pickGarbage finds space that deletions or expiry have freed, and no reader needs.
func (p *planner) pickGarbage() *Plan {
	for place, part := range p.parts {
		var plan *Plan
		switch {
		case p.dirty(part) && lastSeq(part) <= p.Readers.oldest():
			if plan = p.inPlace(part...); place.Level < lastLevel {
				plan = p.into(p.below(place.Level), part...)
			}
			plan.Reason = "deletions"
		case staleAt(part) <= p.Readers.Time:
			plan = p.inPlace(part...)
			plan.Reason = "expiry"
		default:
			continue
		}
		if !plan.conflicts(p.Running) {
			return plan
		}
	}
	return nil
}

// Pending says what could give Pick new work while the tree stays as it is: a time at
// which entries will have expired, or base.Never, and the release of a snapshot.
func (p *Picker) Pending(s Situation, now int64) (at int64, snapshot bool) {
	pl := p.planner(s)
	at = base.Never
	for _, part := range pl.parts {
		if stale := staleAt(part); stale > now {
			at = min(at, stale)
		} else if stale > s.Readers.Time {
			snapshot = true
		}
		snapshot = snapshot || lastSeq(part) > s.Readers.oldest() && pl.dirty(part)
	}
	return at, snapshot
}

// parts yields the units in which garbage is collected: all of level 0, whose runs can
// only go down together, and each other table that has anything to collect.
func (p *planner) parts(yield func(manifest.Place, []*manifest.Run) bool) {
	top := p.Version.Level(0)
	if len(top) > 0 && !yield(top[0].Place, top) {
		return
	}
	for _, run := range p.Version.Runs[len(top):] {
		for _, t := range run.Tables {
			if (garbage(t) > 0 || t.StaleAt != base.Never) && !yield(run.Place, []*manifest.Run{part(run, t)}) {
				return
			}
		}
	}
}

// garbage estimates the bytes that would go if t were compacted to the last level.
// A deletion counts as an average entry, since scans have to step over it.
func garbage(t *manifest.Table) float64 {
	if t.Entries == 0 {
		return float64(t.Reclaimable + t.Size)
	}
	return float64(t.Reclaimable) + float64(t.Size)*float64(t.Deletions)/float64(t.Entries)
}

func (p *planner) dirty(part []*manifest.Run) bool {
	var freed float64
	bounds := part[0].Bounds()
	for _, run := range part {
		bounds = bounds.Union(run.Bounds())
		for _, t := range run.Tables {
			freed += garbage(t)
		}
	}
	rewritten := sum(part, runBytes) + overlapBytes(p.Version.OlderThan(part[len(part)-1].Place), bounds)
	return freed >= garbageShare*float64(rewritten)
}

func lastSeq(part []*manifest.Run) (seq uint64) {
	for _, run := range part {
		for _, t := range run.Tables {
			seq = max(seq, t.LastSeq())
		}
	}
	return seq
}

func staleAt(part []*manifest.Run) int64 {
	at := base.Never
	for _, run := range part {
		for _, t := range run.Tables {
			at = min(at, t.StaleAt)
		}
	}
	return at
}
