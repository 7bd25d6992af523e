package commit

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// Ranges are ranges of keys, by keyspace.
type Ranges map[uint32][]base.Range

// Keys is a set of keys: for each keyspace, ranges that ascend and do not overlap.
type Keys map[uint32]base.Fragments

// With returns the keys that are in k, which may be nil, or in any of the ranges.
func (k Keys) With(ranges Ranges) Keys {
	with := maps.Collect(maps.All(k))
	for keyspace, added := range ranges {
		pieces := slices.Grow(slices.Clone(k[keyspace]), len(added))
		for _, r := range added {
			if !r.Empty() {
				pieces = append(pieces, base.RangeTombstone{Range: r})
			}
		}
		with[keyspace] = base.Flatten(pieces)
	}
	return with
}

func (k Keys) touchedBy(operations []byte) bool {
	var op base.Entry
	for r := batch.NewReader(operations); r.Next(&op); {
		ranges := k[op.Keyspace]
		if ranges.Find(op.Key) != nil || op.Kind == base.KindDeleteRange && ranges.Overlaps(base.Range{Start: op.Key, End: op.Value}) {
			return true
		}
	}
	return false
}

func (k Keys) overlaps(other Keys) bool {
	for keyspace, ranges := range other {
		if slices.ContainsFunc(ranges, func(piece base.RangeTombstone) bool { return k[keyspace].Overlaps(piece.Range) }) {
			return true
		}
	}
	return false
}

// A Watch sees the writes that follow it. So a precondition can check all earlier ones without the
// commit lock, however long that takes.
type Watch struct {
	Since uint64 // the last write before it
	keys  Keys
	ended atomic.Bool

	// The commit lock guards these.
	touched bool
	missed  bool
}

// Watch starts to watch keys, until the watch ends.
func (c *Committer) Watch(ctx context.Context, keys Keys) (*Watch, error) {
	if err := c.lock(ctx); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	w := &Watch{Since: c.lastSeq, keys: keys}
	c.watches = append(slices.DeleteFunc(c.watches, func(w *Watch) bool { return w.ended.Load() }), w)
	return w, nil
}

// End ends the watch, which may be nil. It takes no lock: the next write drops the watch.
func (w *Watch) End() {
	if w != nil {
		w.ended.Store(true)
	}
}

// showWatches needs the lock.
func (c *Committer) showWatches(operations []byte) {
	c.watches = slices.DeleteFunc(c.watches, func(w *Watch) bool { return w.ended.Load() })
	for _, w := range c.watches {
		w.touched = w.touched || w.keys.touchedBy(operations)
	}
}

// Check returns ErrConflict if a write has touched the keys, or ErrPrepareAgain if there was a
// bulk load, which a watch cannot see into. It needs the commit lock.
func (w *Watch) Check() error {
	switch {
	case w.touched:
		return base.ErrConflict
	case w.missed:
		return ErrPrepareAgain
	}
	return nil
}
