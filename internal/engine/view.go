package engine

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/pin"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/wal"
)

// A view is the memtables and tables that make up the store at one moment. Its shape
// can be read at any time, but their contents only under a pin or a hold.
type view struct {
	mems       []*memory // newest first
	version    *manifest.Version
	flushedSeq uint64 // every write up to it is in version, and every later one in mems
	_          [64]byte
	holds      pin.Refs
}

func (v *view) oldestFirst() iter.Seq2[int, *memory] { return slices.Backward(v.mems) }

// memory is a memtable and the log that holds the same writes.
type memory struct {
	*memtable.Table
	log       *wal.Writer // nil if it was recovered
	logNumber uint64

	// lastSeq is set before frozen. Entries above it belong to writes that failed.
	lastSeq uint64
	frozen  atomic.Bool
	flushed atomic.Bool
	views   atomic.Int32
	size    atomic.Int64 // as of the committer's last look
}

// A moment is what a read sees: the writes up to seq, in view.
type moment struct {
	view *view
	seq  uint64
}

// now returns the present moment, or that of snapshot s. The caller holds a pin.
func (t *tree) now(s *Snapshot) (moment, error) {
	for {
		v := t.view.Load()
		if v == nil {
			return moment{}, base.ErrClosed
		}
		if s != nil {
			// A snapshot that is still open was respected by all that led to v.
			return moment{v, s.seq}, s.err()
		}
		// The two belong together only if no view was published between the loads.
		if seq := t.visible.Load(); t.view.Load() == v {
			return moment{v, seq}, nil
		}
	}
}

// A hold keeps a moment readable for as long as it takes.
type hold struct {
	moment
	stripe int
}

func (t *tree) hold(s *Snapshot) (hold, error) {
	p := t.pins.Enter()
	defer p.Leave()
	m, err := t.now(s)
	if err != nil {
		return hold{}, err
	}
	m.view.holds.Hold(p.Stripe)
	return hold{m, p.Stripe}, nil
}

func (t *tree) release(h hold) {
	if h.view.holds.Release(h.stripe) {
		t.janitor.views.add(oldView{view: h.view})
	}
}

// closedView stands in for the view of a closed store, where only its shape matters.
var closedView = view{version: new(manifest.Version)}

// peek returns the current view, for its shape alone.
func (t *tree) peek() *view {
	if v := t.view.Load(); v != nil {
		return v
	}
	return &closedView
}
