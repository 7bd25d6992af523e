// Package read answers lookups and scans from a view of the store.
//
// A lookup holds a pin, and a scan a reference to its view. Neither takes a lock of the store, and
// what they count is striped. Whatever a newer memtable or run says of a key settles it, unless
// that is an operand, so each goes through them from newest to oldest.
//
// The locks here are leaves, which a reader only tries.
package read

import (
	"log/slog"
	"math"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
)

// Parts are what a Reader works with.
type Parts struct {
	Group    *work.Group
	Tree     *tree.Tree
	Counters *metrics.Counters
	Logger   *slog.Logger
	// Wasted hears of what a scan lost, when it closes and after each long stretch of dead keys.
	Wasted func(stripe int, w Waste)
}

// Waste is work of a scan that a flush or a compaction would have spared it.
type Waste struct {
	Keyspace     uint32
	ExtraRuns    int // of level 0, in which it made these seeks and steps
	Seeks, Steps int
	DeadInMemory int // entries of memtables that it stepped over
}

// Reader reads one store.
type Reader struct {
	parts Parts
	empty emptyRanges
	rates rateAlarm
	memos uint64 // names them in the cache
}

// New returns a reader.
func New(p Parts) *Reader { return &Reader{parts: p, memos: cache.NewID()} }

// acquire holds the present state or that of s, and returns a time at which that was the present.
// A later time would show keys as expired that a write in between has renewed.
func (r *Reader) acquire(s *tree.Snapshot) (tree.ViewRef, int64, error) {
	t := r.parts.Tree
	if s != nil {
		ref, err := t.Acquire(s)
		return ref, s.Time, err
	}
	for before := int64(math.MinInt64); ; {
		ref, err := t.Acquire(nil)
		if err != nil {
			return ref, 0, err
		}
		now, current := r.timeOf(ref, before)
		if current {
			return ref, now, nil
		}
		before = now
	}
}

// timeOf reads the clock. It releases ref if that is out of date, or if the clock panics.
func (r *Reader) timeOf(ref tree.ViewRef, before int64) (now int64, current bool) {
	t := r.parts.Tree
	defer func() {
		if !current {
			t.Release(ref)
		}
	}()
	now = t.Clock.Now()
	return now, now == before || t.Visible() == ref.Seq
}

func checkKey(key []byte) error {
	if len(key) > base.MaxKeySize {
		return base.TooLarge("key", int64(len(key)), base.MaxKeySize)
	}
	return nil
}
