package tree

import (
	"container/list"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

// Snapshot is a sequence number and a time that compactions respect. It holds no memory and no
// files, until Follow moves a read-only store on.
type Snapshot struct {
	Seq  uint64
	Time int64

	tree      *Tree
	validates bool      // later writes must stay recognizable, for a transaction's commit
	pendingIn *Memtable // holds write Seq, if that was not yet durable when the snapshot was taken
	closed    atomic.Bool
	view      atomic.Pointer[View] // set by Follow

	// Tree.mu guards these.
	place   *list.Element
	hold    *Hold
	awaited bool // its release may free space
}

// NewSnapshot returns a snapshot of the present. If the store is closed, so is the snapshot.
func (t *Tree) NewSnapshot() *Snapshot { return t.register(&Snapshot{}, nil, 0) }

// NewTxnSnapshot returns a snapshot for a transaction. Unless m is nil, it also shows the writes
// in m up to seq, which may still be waiting for the disk.
func (t *Tree) NewTxnSnapshot(m *Memtable, seq uint64) *Snapshot {
	return t.register(&Snapshot{validates: true}, m, seq)
}

func (t *Tree) register(s *Snapshot, pendingIn *Memtable, pending uint64) *Snapshot {
	t.Clock.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	s.tree = t
	s.Seq = t.visible.Load()
	if pending > s.Seq {
		s.Seq, s.pendingIn = pending, pendingIn
	}
	s.Time = t.Clock.Latest() // a compaction may have read the clock since, and s must not be behind it
	s.place = t.snapshots.PushBack(s)
	return s
}

// Pending reports whether the snapshot showed writes that were not yet durable.
func (s *Snapshot) Pending() bool { return s.pendingIn != nil }

// Lost reports whether the snapshot shows writes that have since failed.
func (s *Snapshot) Lost() bool { return s.pendingIn != nil && s.pendingIn.LastSeq() < s.Seq }

// Settled reports whether all that the snapshot shows has become visible to everyone.
func (s *Snapshot) Settled() bool { return s.Seq <= s.tree.Visible() && !s.Lost() }

// Err returns ErrClosed once the snapshot is closed.
func (s *Snapshot) Err() error {
	if s.closed.Load() {
		return base.ErrClosed
	}
	return nil
}

// Close releases the snapshot. It may be called again.
func (s *Snapshot) Close() {
	if s.closed.Swap(true) {
		return
	}
	t := s.tree
	t.mu.Lock()
	t.snapshots.Remove(s.place)
	awaited, onReleased, hold := s.awaited, t.onReleased, s.hold
	t.mu.Unlock()
	if hold != nil {
		hold.Release()
	}
	if v := s.view.Load(); v != nil {
		t.releaser.add(oldView{View: v, replaced: true})
	}
	if awaited {
		onReleased()
	}
}

// OnRelease sets what is called when a snapshot closes that a Survey found to be holding old data.
func (t *Tree) OnRelease(released func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onReleased = released
}

// Snapshots returns how many snapshots are open.
func (t *Tree) Snapshots() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.snapshots.Len()
}
