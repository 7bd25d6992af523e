package compaction

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// Readers says which old entries may still be read.
//
// Snapshots cut the sequence numbers into stripes, numbered from the oldest. Every reader sees
// all of a stripe or none of it, so only the last thing that happened to a key in each stripe
// matters or, if that is a merge, what it leads back to.
type Readers struct {
	Snapshots []uint64 // their sequence numbers, ascending
	Time      int64    // the earliest that any read, now or later, takes for the present
	// Times, if set, is for each stripe the earliest time of a read that can see it.
	Times []int64
	// Validated is the last write that no open transaction will check for conflicts. Later
	// ones must leave a trace, even if nobody can read them.
	Validated uint64
}

func (r *Readers) oldest() uint64 { return r.lastOf(0) }

func (r *Readers) stripeOf(seq uint64) int {
	if seq <= r.oldest() {
		return 0
	}
	i, _ := slices.BinarySearch(r.Snapshots, seq)
	return i
}

// lastOf returns the highest sequence number of a stripe.
func (r *Readers) lastOf(stripe int) uint64 {
	if stripe == len(r.Snapshots) {
		return base.MaxSeq
	}
	return r.Snapshots[stripe]
}

func (r *Readers) timeOf(stripe int) int64 {
	if r.Times == nil {
		return r.Time
	}
	return r.Times[stripe]
}

// A decision is what becomes of an entry in a compaction.
type decision uint8

const (
	dropped decision = iota
	current          // the key's state for new readers
	hidden           // seen only by snapshots
)

// A versionFilter decides which entries some reader may still see.
type versionFilter struct {
	Readers
	stripes    []base.Fragments // the range tombstones of each stripe; nil if there are none
	tombstones *base.Tombstones // the same, to search
	older      base.Fragments   // where tables beneath the output may have entries
	olderKeys  *manifest.Probe  // nil unless their filters are worth asking
	newerKeys  *manifest.Probe  // nil unless what newer runs hide is to be dropped

	key       []byte // of the last entry
	stripe    int    // of the last entry; -1 before the first
	olderLeft base.Fragments
	// Whether the key has had a put or a deletion: in this stripe, and in any.
	settledHere, settled bool

	// A tombstone that only an older version among the inputs could need waits for one to be kept.
	waiting         base.Entry
	waitingDecision decision
}

func newVersionFilter(plan *Plan, readers Readers, tombstones []base.RangeTombstone) *versionFilter {
	f := &versionFilter{Readers: readers, stripe: -1}
	if len(tombstones) > 0 {
		byStripe := make([][]base.RangeTombstone, len(readers.Snapshots)+1)
		for _, t := range tombstones {
			i := f.stripeOf(t.Seq)
			byStripe[i] = append(byStripe[i], t)
		}
		var layers []base.Fragments
		for _, stripe := range byStripe {
			flat := base.Flatten(stripe)
			if f.stripes = append(f.stripes, flat); len(flat) > 0 {
				layers = append(layers, flat)
			}
		}
		slices.Reverse(layers)
		f.tombstones = base.Stack(layers)
	}
	var older []base.RangeTombstone
	for _, run := range plan.older {
		for _, t := range run.Overlapping(plan.bounds) {
			older = append(older, base.RangeTombstone{Range: t.Bounds})
		}
	}
	f.older = base.Flatten(older)
	f.olderLeft = f.older
	if plan.askOlder {
		f.olderKeys = manifest.NewProbe(plan.older)
	}
	if len(plan.newer) > 0 {
		f.newerKeys = manifest.NewProbe(plan.newer)
	}
	return f
}

// pass gives keep what should be written for e, the next entry in order.
func (f *versionFilter) pass(e, kept *base.Entry, keep func(*base.Entry, decision) error) error {
	d := f.decide(e, kept)
	if d == dropped {
		return nil
	}
	if f.stripe > 0 && kept.Kind == base.KindDelete && kept.Seq <= f.Validated && !f.mayBeOlder(e.Key) {
		buffer := f.waiting.Key[:0]
		f.waiting, f.waitingDecision = *kept, d
		f.waiting.Key = append(buffer, e.Key...) //nolint:gocritic // buffer is the field's old value
		return nil
	}
	if waited := f.waitingDecision; waited != dropped {
		f.waitingDecision = dropped
		if err := keep(&f.waiting, waited); err != nil {
			return err
		}
	}
	return keep(kept, d)
}

// decide decides on e, the next entry in order, and sets kept to what should be written.
func (f *versionFilter) decide(e, kept *base.Entry) decision {
	d, stripe := current, f.stripeOf(e.Seq)
	switch {
	case f.stripe < 0 || !bytes.Equal(e.Key, f.key):
		f.key = append(f.key[:0], e.Key...)
		f.waitingDecision, f.settled = dropped, false
	case stripe == f.stripe && f.settledHere:
		return dropped
	case f.settled:
		d = hidden
	}
	f.stripe = stripe
	f.settledHere = e.Kind != base.KindMerge
	f.settled = f.settled || f.settledHere
	if f.tombstones != nil && f.deletedAt(e, base.MaxSeq) {
		if stripe == len(f.Snapshots) || f.deletedAt(e, f.lastOf(stripe)) {
			return dropped
		}
		d = hidden
	}
	if f.newerKeys != nil && f.newerKeys.Has(e.Key, f.lastOf(stripe)) {
		return dropped
	}
	*kept = *e
	if e.Expiry != base.Never && e.Expiry <= f.timeOf(stripe) {
		if e.Kind != base.KindMerge { // without a tombstone it would uncover an older value
			kept.Kind, kept.Value, kept.Expiry = base.KindDelete, nil, base.Never
		} else if stripe == 0 || e.Seq <= f.Validated {
			return dropped
		}
	}
	if stripe == 0 && kept.Kind == base.KindDelete && !f.mayBeOlder(e.Key) {
		return dropped
	}
	f.renumber(kept)
	return d
}

// renumber gives e the number 0, the shortest varint, if nothing older is left to compare it with.
func (f *versionFilter) renumber(e *base.Entry) {
	if len(f.older) == 0 && e.Kind != base.KindMerge && e.Seq <= f.oldest() {
		e.Seq = 0
	}
}

// deletedAt reports whether a read at seq finds a range tombstone that deletes e.
func (f *versionFilter) deletedAt(e *base.Entry, seq uint64) bool {
	t := f.tombstones.Find(e.Key, seq)
	return t != nil && t.Seq > e.Seq
}

// mayBeOlder reports whether a table beneath the output may have key. Keys come in ascending order.
func (f *versionFilter) mayBeOlder(key []byte) bool {
	for len(f.olderLeft) > 0 && !base.Below(key, f.olderLeft[0].End) {
		f.olderLeft = f.olderLeft[1:]
	}
	return len(f.olderLeft) > 0 && f.olderLeft[0].Contains(key) && (f.olderKeys == nil || f.olderKeys.MayHave(key))
}

// erases reports whether one range tombstone, which every reader sees, deletes all of t, so
// that it need not be read.
func (f *versionFilter) erases(t *manifest.Table) bool {
	if f.stripes == nil {
		return false
	}
	tombstone := f.stripes[0].Find(t.Bounds.Start)
	return tombstone != nil && tombstone.Covers(t.Bounds) && tombstone.Seq > t.LastSeq()
}

// keptTombstones returns the range tombstones that still delete something, newest stripe first.
func (f *versionFilter) keptTombstones() (layers []base.Fragments) {
	for stripe, layer := range slices.Backward(f.stripes) {
		if stripe == 0 {
			layer = slices.DeleteFunc(slices.Clone(layer), func(t base.RangeTombstone) bool { return !f.older.Overlaps(t.Range) })
		}
		if len(layer) > 0 {
			layers = append(layers, layer)
		}
	}
	return layers
}
