package tree

import (
	"slices"

	"github.com/winnow/winnow/internal/manifest"
)

// State returns the state, with the changes that are in memory alone.
func (t *Tree) State() manifest.State {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	return t.manifest.State()
}

// Follow moves a read-only tree on to what a writer has made of the store: state, and above it mems,
// newest first, with the writes up to seq. Those are in no keyspace that is among dropped.
//
// The writer's compactions know nothing of the snapshots here, so each keeps the view that it had.
func (t *Tree) Follow(state manifest.State, dropped []uint32, mems []*Memtable, seq uint64) {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	state.Keyspaces = carryOver(t.manifest.State(), state.Keyspaces, dropped)
	t.manifest = manifest.NewFile(t.Dir, t.Dir.Path(), state, 0)
	t.nextFile.Store(max(t.NextNumber(), state.NextFile)) // a copy numbers its own tables from there
	t.format.Store(int64(state.Format))
	t.history.feed.Store(state.Feed)
	if v := t.Peek(); v.Keyspaces == state.Keyspaces && v.FlushedSeq == state.LastSeq && slices.Equal(v.Mems, mems) {
		t.RaiseVisible(seq)
		return
	}
	t.publishUpTo(seq, func(v *View) {
		for e := t.snapshots.Front(); e != nil; e = e.Next() {
			if s := e.Value.(*Snapshot); s.view.Load() == nil {
				s.view.Store(v.copy().retain())
			}
		}
		v.Keyspaces, v.FlushedSeq, v.Mems = state.Keyspaces, state.LastSeq, mems
		v.Generation++
	})
}

// carryOver returns keyspaces without those that are known to be dropped, and with the operators
// that this process has given them.
func carryOver(old manifest.State, keyspaces *manifest.Keyspaces, dropped []uint32) *manifest.Keyspaces {
	for _, k := range keyspaces.All {
		edit := new(manifest.Edit)
		switch known := old.Keyspaces.Find(k.ID); {
		case known == nil && k.ID <= old.LastKeyspace || slices.Contains(dropped, k.ID):
			edit.DropKeyspace = k.ID
		case known != nil && known.Operator != nil && known.Operator != k.Operator && (k.Operator == nil || k.OperatorName() == known.OperatorName()):
			amended := *k
			amended.Operator = known.Operator
			edit.SetKeyspaces = append(edit.SetKeyspaces, &amended)
		}
		keyspaces, _ = keyspaces.With(edit) // only a table can make an edit fail
	}
	return keyspaces
}
