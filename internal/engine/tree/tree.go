// Package tree owns what a store holds: the current view, the visible sequence number, the
// manifest, the snapshots, the history and the clock. It frees what no reader can reach any longer.
//
// A view never changes. Each change publishes a new one, and a change of tables is durable in
// the manifest, or for the drop of a keyspace in a log, before it is published.
// Readers load the view without a lock.
//
// Tree.commitMu orders edits, and is held while the manifest is synced. Tree.mu comes after it,
// and orders views and snapshots.
package tree

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/pin"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
)

// Tree is the only way to change the view.
type Tree struct {
	Pins    *pin.Set
	Tables  *manifest.TableSet
	Clock   *Clock
	Dir     *disk.Dir
	Reserve *disk.Reserve
	view    atomic.Pointer[View] // nil once closed

	_       [128]byte
	visible atomic.Uint64
	_       [128]byte

	group         *work.Group
	cleaner       *fileCleaner
	releaser      *viewReleaser
	manifestRetry *work.Worker
	history       history
	nextFile      atomic.Uint64
	format        atomic.Int64
	keys          atomic.Pointer[crypt.Keyring]

	commitMu sync.Mutex // guards what follows
	manifest *manifest.File
	doubtful []string // files that the state does not name, though the manifest on disk may
	// dropped is the same for the tables of dropped keyspaces. Each version is held until a commit succeeds.
	dropped []*manifest.Version

	mu         sync.Mutex // guards what follows, and changes of view
	snapshots  list.List  // of *Snapshot
	onReleased func()
	surveys    map[*manifest.Keyspaces]int // how many of each are open
}

// Parts are what a Tree is made of.
type Parts struct {
	Group   *work.Group
	Dir     *disk.Dir
	Reserve *disk.Reserve
	Tables  *manifest.TableSet
	Pool    *memtable.Pool
	Clock   *Clock
	Logger  *slog.Logger
	// ManifestRoom is the least number of bytes that edits may fill before a roll-over.
	ManifestRoom int
	// FeedBytes of history are kept, or KeepLimit, and HeldFeedBytes for a Hold.
	FeedBytes, HeldFeedBytes int64
	ReadOnly                 bool
}

// New returns the tree of state. Its files are numbered from nextFile on.
func New(p Parts, state manifest.State, nextFile uint64) *Tree {
	t := &Tree{
		Pins: p.Tables.Cache.Pins, Tables: p.Tables, Clock: p.Clock, Dir: p.Dir, Reserve: p.Reserve,
		group: p.Group, manifest: manifest.NewFile(p.Dir, p.Dir.Path(), state, p.ManifestRoom), onReleased: func() {},
		surveys: map[*manifest.Keyspaces]int{},
	}
	t.cleaner = newFileCleaner(p, t.Feed)
	t.history.limit, t.history.heldLimit = p.FeedBytes, p.HeldFeedBytes
	t.history.feed.Store(state.Feed)
	t.history.trimmer = p.Group.NewWorker("trimming the history", 1, func() (bool, error) { return false, t.trimHistory() })
	t.releaser = newViewReleaser(p.Group, t.Pins, p.Pool, t.cleaner)
	t.manifestRetry = p.Group.NewWorker("replacing the manifest", 1, func() (bool, error) { return false, t.ResolveDoubt() })
	t.nextFile.Store(max(state.NextFile, nextFile))
	t.format.Store(int64(state.Format))
	t.keys.Store(state.Keys)
	t.visible.Store(state.LastSeq)
	state.Keyspaces.Ref()
	t.view.Store(&View{Keyspaces: state.Keyspaces, FlushedSeq: state.LastSeq})
	return t
}

// Workers returns the tree's workers.
func (t *Tree) Workers() []*work.Worker {
	if t.cleaner.readOnly {
		return []*work.Worker{t.releaser.worker, t.cleaner.worker}
	}
	return []*work.Worker{t.manifestRetry, t.history.trimmer, t.releaser.worker, t.cleaner.worker}
}

// Format returns the store's format, which changes only while it is being opened or refreshed.
func (t *Tree) Format() int { return int(t.format.Load()) }

// Visible returns the number of the last write that readers may see.
func (t *Tree) Visible() uint64 { return t.visible.Load() }

// SetVisible publishes the writes up to seq, for the only writer that can be doing so.
func (t *Tree) SetVisible(seq uint64) { t.visible.Store(seq) }

// RaiseVisible publishes the writes up to seq, unless later ones are visible already.
func (t *Tree) RaiseVisible(seq uint64) {
	for at := t.visible.Load(); at < seq && !t.visible.CompareAndSwap(at, seq); {
		at = t.visible.Load()
	}
}

// NewNumber returns the number for a new file.
func (t *Tree) NewNumber() uint64 { return t.nextFile.Add(1) - 1 }

// NextNumber returns a number above that of every file so far.
func (t *Tree) NextNumber() uint64 { return t.nextFile.Load() }

// publish replaces the view with a changed copy.
func (t *Tree) publish(change func(*View)) { t.publishUpTo(0, change) }

// publishUpTo also makes the writes up to seq visible. Change runs under mu.
func (t *Tree) publishUpTo(seq uint64, change func(*View)) {
	t.mu.Lock()
	old := t.view.Load()
	next := old.copy()
	change(next)
	t.view.Store(next.retain())
	t.RaiseVisible(max(seq, next.FlushedSeq)) // a bulk load's writes become visible here
	t.mu.Unlock()
	t.releaser.add(oldView{View: old, replaced: true})
	t.group.Changed.Broadcast()
}

// Push adds a new memtable to the view.
func (t *Tree) Push(m *Memtable) {
	t.publish(func(v *View) { v.Mems = slices.Insert(slices.Clone(v.Mems), 0, m) })
}

// FS returns the store's directory for those who remove their own file after a failure, when the
// removal is likely to fail too. The tree then keeps trying.
func (t *Tree) FS() vfs.FS { return retryingFS{t.Dir, t.cleaner} }

// Remove removes files that no manifest names. What cannot be removed now is tried again later.
func (t *Tree) Remove(paths []string) {
	if t.cleaner.remove(paths) != nil {
		t.cleaner.worker.Kick()
	}
}

// Discard removes tables that were never part of the store, and those of their blob files to
// which their successors do not refer.
func (t *Tree) Discard(tables []*manifest.Table, successors ...*manifest.Table) {
	kept := manifest.BlobsOf(successors)
	var paths []string
	for _, f := range manifest.Uncommitted(tables) {
		if b, isBlob := f.(*manifest.BlobFile); !isBlob || kept.Find(b.Number) == nil {
			f.Close()
			paths = append(paths, f.Path())
		}
	}
	t.Remove(paths)
}

// Sweep waits until what no reader holds is freed. A file that cannot be removed is for Health
// to report.
func (t *Tree) Sweep(ctx context.Context) error {
	if err := errors.Join(t.releaser.worker.Finish(ctx), t.cleaner.worker.Finish(ctx)); err != nil && ctx.Err() != nil {
		return err
	}
	return nil
}

// Close releases everything but the directory. Nothing else may still be able to change the view.
func (t *Tree) Close() {
	t.mu.Lock()
	last := t.view.Swap(nil)
	t.mu.Unlock()
	// What these files hold is synced, or its loss has been reported.
	for _, m := range last.Mems {
		if m.Log != nil {
			_ = m.Log.Close()
		}
	}
	_ = t.manifest.Close()
	t.Tables.Close()
	t.releaser.views.Close() // memtables that iterators still hold are left to the collector
	t.cleaner.close()
}
