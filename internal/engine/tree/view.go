package tree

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

// A View is the memtables and tables that make up the store at one moment. Its shape can be
// read at any time, but their contents only under a pin or a ViewRef.
type View struct {
	Mems       []*Memtable // newest first
	Keyspaces  *manifest.Keyspaces
	FlushedSeq uint64 // every write up to it is in tables, and every later one in Mems
	// Generation changes only in a read-only store. Its writer respects no reader here, and may have used the
	// numbers of failed writes again. So what a read has learned holds only for views of its generation.
	Generation uint64
	_          [64]byte
	refs       pin.Refs
}

func (v *View) copy() *View {
	return &View{Mems: v.Mems, Keyspaces: v.Keyspaces, FlushedSeq: v.FlushedSeq, Generation: v.Generation}
}

// retain keeps the tables and memtables of a new view, until the releaser has it.
func (v *View) retain() *View {
	v.Keyspaces.Ref()
	for _, m := range v.Mems {
		m.views.Add(1)
	}
	return v
}

// Keyspace returns the keyspace with the given ID, or ErrDropped.
func (v *View) Keyspace(id uint32) (*manifest.Keyspace, error) {
	if k := v.Keyspaces.Find(id); k != nil {
		return k, nil
	}
	return nil, v.whyMissing(id)
}

func (v *View) whyMissing(id uint32) error {
	switch {
	case v == &closedView:
		return base.ErrClosed
	case id == manifest.NoKeyspace:
		return ErrForeign
	}
	return ErrDropped
}

// OldestFirst yields the memtables in the order in which they were written.
func (v *View) OldestFirst() iter.Seq2[int, *Memtable] { return slices.Backward(v.Mems) }

// MemtableBytes returns about how much the memtables hold.
func (v *View) MemtableBytes() (total int64) {
	for _, m := range v.Mems {
		total += m.Bytes.Load()
	}
	return total
}

// SyncLogs makes the writes in the memtables durable.
func (v *View) SyncLogs() error {
	for _, m := range v.OldestFirst() {
		if m.Log != nil {
			if err := m.Log.Sync(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Memtable is a memtable and the log that holds the same writes.
type Memtable struct {
	*memtable.Table
	Log       *wal.Writer // nil if it was recovered
	LogNumber uint64
	After     uint64       // the number of the last write before its first
	Bytes     atomic.Int64 // Table.Size, as of the writer's last look
	Memory    atomic.Int64 // Table.Held, likewise
	// LargeValues ascend. Only the writer may use them until the memtable is frozen.
	LargeValues []LoggedValue
	// Abandoned is set before it is frozen, if its log has failed. No write follows it until it is flushed.
	Abandoned bool

	lastSeq uint64 // set before frozen
	frozen  atomic.Bool
	flushed atomic.Bool
	views   atomic.Int32
}

// LoggedValue is where in a log the value of a write begins.
type LoggedValue struct {
	Seq    uint64
	Offset int64
}

// Freeze ends the writes to m. Its entries above lastSeq belong to writes that failed.
func (m *Memtable) Freeze(lastSeq uint64) {
	m.lastSeq = lastSeq
	m.Measure()
	m.frozen.Store(true)
}

// Measure sets Bytes and Memory. Only the writer may call it.
func (m *Memtable) Measure() {
	m.Bytes.Store(m.Size())
	m.Memory.Store(m.Held())
}

// Frozen reports whether m takes no more writes.
func (m *Memtable) Frozen() bool { return m.frozen.Load() }

// Flushed reports whether m's writes are durable in tables.
func (m *Memtable) Flushed() bool { return m.flushed.Load() }

// LastSeq returns the number of the last write of a frozen memtable, and otherwise base.MaxSeq.
func (m *Memtable) LastSeq() uint64 {
	if m.frozen.Load() {
		return m.lastSeq
	}
	return base.MaxSeq
}

// A ReadState is what a read sees: the writes up to Seq, in View.
type ReadState struct {
	View *View
	Seq  uint64
}

// Read returns the present state, or that of snapshot s. The caller holds a pin.
func (t *Tree) Read(s *Snapshot) (ReadState, error) {
	for {
		v := t.view.Load()
		if v == nil {
			return ReadState{}, base.ErrClosed
		}
		if s != nil {
			// A snapshot that is still open was respected by all that led to v, or else has a view of its own.
			if own := s.view.Load(); own != nil {
				v = own
			}
			return ReadState{v, s.Seq}, s.Err()
		}
		// The two belong together only if no view was published between the loads.
		if seq := t.visible.Load(); t.view.Load() == v {
			return ReadState{v, max(seq, v.FlushedSeq)}, nil // a bulk load's view comes before its number
		}
	}
}

// A ViewRef keeps a state readable until it is released.
type ViewRef struct {
	ReadState
	Stripe int
}

// Acquire is Read for a reader that takes too long for a pin.
func (t *Tree) Acquire(s *Snapshot) (ViewRef, error) {
	p := t.Pins.Enter()
	defer p.Leave()
	state, err := t.Read(s)
	if err != nil {
		return ViewRef{}, err
	}
	state.View.refs.Hold(p.Stripe)
	return ViewRef{state, p.Stripe}, nil
}

// Release ends a reference from Acquire.
func (t *Tree) Release(ref ViewRef) {
	if ref.View.refs.Release(ref.Stripe) {
		t.releaser.add(oldView{View: ref.View})
	}
}

// closedView stands in for the view of a closed store, where only its shape matters.
var closedView = View{Keyspaces: manifest.NoKeyspaces()}

// Peek returns the current view, for its shape alone.
func (t *Tree) Peek() *View {
	if v := t.view.Load(); v != nil {
		return v
	}
	return &closedView
}
