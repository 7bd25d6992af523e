package tree

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// ErrDropped is the ErrClosed of a keyspace that has been dropped.
var ErrDropped = fmt.Errorf("%w: the keyspace was dropped", base.ErrClosed)

// ErrForeign is the error of manifest.NoKeyspace, which stands for a keyspace of another store.
var ErrForeign = errors.New("winnow: the keyspace belongs to another store, or to an earlier Open of this one: get it from this DB")

// SetKeyspace gives change a copy of the keyspace with the given name, or a new one, and makes the
// result the keyspace. It writes the manifest only if that has to record something.
func (t *Tree) SetKeyspace(name string, change func(*manifest.Keyspace) error) (id uint32, err error) {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	state := t.manifest.State()
	old := state.Keyspaces.Named(name)
	k := manifest.Keyspace{ID: state.LastKeyspace + 1, Name: name}
	switch {
	case old != nil:
		k = *old
	case len(state.Keyspaces.All) > base.MaxKeyspaces || k.ID == manifest.NoKeyspace:
		return 0, fmt.Errorf("%w: a store has at most %d keyspaces", base.ErrTooLarge, base.MaxKeyspaces)
	}
	if err := change(&k); err != nil {
		return 0, err
	}
	edit := &manifest.Edit{SetKeyspaces: []*manifest.Keyspace{&k}}
	if old == nil || !bytes.Equal(old.Record(), k.Record()) {
		return k.ID, t.commitLocked(edit, nil, nil, nil)
	}
	t.amend(edit)
	return k.ID, nil
}

// AmendKeyspace is SetKeyspace in memory alone, for a store that is read-only.
func (t *Tree) AmendKeyspace(id uint32, change func(*manifest.Keyspace) error) error {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	old, err := t.Peek().Keyspace(id)
	if err != nil {
		return err
	}
	k := *old
	if err := change(&k); err != nil {
		return err
	}
	t.amend(&manifest.Edit{SetKeyspaces: []*manifest.Keyspace{&k}})
	return nil
}

// Drop takes a keyspace out of the view, if it is there. A log holds its drop durably, so the
// manifest can follow in the background. The keyspace's files stay until it has.
func (t *Tree) Drop(id uint32) {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	if k := t.manifest.State().Keyspaces.Find(id); k != nil {
		k.Version.Ref()
		t.dropped = append(t.dropped, k.Version)
		t.amend(&manifest.Edit{DropKeyspace: id})
		t.manifestRetry.Kick()
	}
}

// amend needs commitMu.
func (t *Tree) amend(edit *manifest.Edit) {
	_ = t.manifest.Amend(edit) // only a table can make an edit fail
	t.publish(func(v *View) { v.Keyspaces = t.manifest.State().Keyspaces })
}

// releaseDropped follows a write of the manifest. It needs commitMu.
func (t *Tree) releaseDropped() {
	for _, v := range t.dropped {
		t.cleaner.noteObsolete(slices.Collect(v.Files()))
		t.cleaner.add(cleanup{holder: v})
	}
	t.dropped = nil
}

// withoutDropped takes out of edit what it does to keyspaces that were dropped while it was being
// prepared. It removes the files that were created for those, and returns the others. It needs commitMu.
func (t *Tree) withoutDropped(edit *manifest.Edit, created []string) []string {
	live := t.manifest.State().Keyspaces
	if live.Find(edit.Keyspace) == nil {
		edit.DropTables = nil
	}
	var late []*manifest.Table
	edit.AddTables = slices.DeleteFunc(edit.AddTables, func(p manifest.Placed) bool {
		if live.Find(p.KeyspaceID()) != nil {
			return false
		}
		late = append(late, p.Table)
		return true
	})
	for _, path := range manifest.Paths(late) {
		if i := slices.Index(created, path); i >= 0 {
			created = slices.Delete(created, i, i+1)
			t.cleaner.add(cleanup{path: path})
		}
	}
	return created
}
