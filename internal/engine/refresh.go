package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
)

// A follower reads the manifest and the logs of a read-only store, which a writer may be changing.
// No memtable has writes of two logs, so a flush by the writer makes whole ones obsolete.
type follower struct {
	engine *Engine

	mu     sync.Mutex // guards what follows, and comes before the tree's locks
	watch  manifest.Watch
	replay disk.Replay
	mems   []*tree.Memtable // oldest first; the view may lack the last ones after an error
}

// Refresh brings a read-only store up to what its writer has written. Any other is up to date.
func (e *Engine) Refresh() error {
	return e.group.Call(context.Background(), func(context.Context) error {
		if !e.cfg.ReadOnly {
			return nil
		}
		e.follower.mu.Lock()
		defer e.follower.mu.Unlock()
		return e.cfg.besideWriter(e.follower.refresh)
	})
}

// readLogs is recover for a read-only store.
func (e *Engine) readLogs(files disk.Listing, state manifest.State) error {
	if _, err := files.Orphans(state); err != nil {
		return err
	}
	e.follower = &follower{engine: e}
	if err := openFiles(state); err != nil {
		return err
	}
	return e.follower.catchUp(state, (*disk.Replay).Logs)
}

// openFiles holds every table and blob file open, since the writer may remove it.
func openFiles(state manifest.State) error {
	for f := range state.Keyspaces.Files() {
		if err := f.File().Open(); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) refresh() error {
	t := f.engine.Tree
	old := t.State()
	state, changed, err := f.watch.Reload(t.Dir, t.Tables, old.Keyspaces)
	if err != nil {
		return err
	}
	if !changed {
		return f.catchUp(old, (*disk.Replay).Resume)
	}
	state.Keyspaces.Ref()
	defer t.Unref(state.Keyspaces) // which closes the files that no view has taken
	if err = f.checkLine(old, state); err == nil {
		err = openFiles(state)
	}
	if err == nil {
		err = f.catchUp(state, (*disk.Replay).Resume)
	}
	if err != nil {
		f.watch.Forget()
	}
	return err
}

// checkLine returns an error unless state follows from the writes that have been read.
func (f *follower) checkLine(old, state manifest.State) error {
	if old.Secret != state.Secret || old.Feed != nil && (state.Feed == nil || state.Feed.Store != old.Feed.Store) {
		return f.engine.Tree.Dir.Gone("another store took its place")
	}
	for _, k := range old.Keyspaces.All { // the ID of one whose creation failed is used again
		if now := state.Keyspaces.Find(k.ID); k.ID > state.LastKeyspace || now != nil && now.Name != k.Name {
			return f.lostWrites()
		}
	}
	seq := f.engine.Tree.Visible()
	if shown, now := old.Feed.Position(seq), state.Feed.Position(seq); shown != now && shown.Epoch != 0 && now.Epoch != 0 {
		return f.lostWrites()
	}
	if old.Feed.Position(f.replay.LastSeq) != state.Feed.Position(f.replay.LastSeq) {
		f.drop(len(f.mems)) // they may end in writes that failed, and were never shown
	}
	return nil
}

func (f *follower) lostWrites() error {
	return fmt.Errorf("%w: writes that were read from %s have since failed, so open it again", base.ErrGap, f.engine.cfg.Dir)
}

// catchUp reads what the logs of state have beyond the memtables, and shows it.
func (f *follower) catchUp(state manifest.State, read func(*disk.Replay, *disk.Dir, []uint64) error) error {
	t := f.engine.Tree
	first := slices.IndexFunc(f.mems, func(m *tree.Memtable) bool { return m.After == state.LastSeq })
	if first >= 0 && slices.Contains(state.Logs, f.mems[first].LogNumber) {
		f.drop(first)
	} else {
		f.drop(len(f.mems))
		f.replay = disk.Replay{LastSeq: state.LastSeq, Apply: f.add}
	}
	if err := read(&f.replay, t.Dir, state.Logs); err != nil {
		return err
	}
	if err := f.replay.CheckKeyspaces(t.Dir, state); err != nil {
		return err
	}
	if f.replay.LastSeq < t.Visible() {
		return f.lostWrites()
	}
	mems := slices.Clone(f.mems)
	slices.Reverse(mems)
	if len(mems) > 0 {
		mems[0].Measure()
	}
	t.Follow(state, f.replay.Dropped, mems, f.replay.LastSeq)
	f.replay.Dropped = nil
	return nil
}

// drop forgets the oldest n memtables. The tree releases those that it has.
func (f *follower) drop(n int) {
	for _, m := range f.mems[:n] {
		if !slices.Contains(f.engine.Tree.Peek().Mems, m) {
			m.Release()
		}
	}
	f.mems = slices.Delete(f.mems, 0, n)
}

func (f *follower) add(log uint64, b batch.Batch) error {
	var m *tree.Memtable
	if len(f.mems) > 0 {
		m = f.mems[len(f.mems)-1]
	}
	if m == nil || m.LogNumber != log || !m.Fits(b.Count, len(b.Data)) {
		if m != nil {
			m.Freeze(f.replay.LastSeq)
		}
		m = &tree.Memtable{Table: f.engine.pool.NewSmall(b.Count, len(b.Data)), LogNumber: log, After: f.replay.LastSeq}
		f.mems = append(f.mems, m)
	}
	batch.Insert(m.Table, b.Data, f.replay.LastSeq)
	return nil
}
