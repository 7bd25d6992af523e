package engine

import (
	"container/list"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/manifest"
)

// tree owns the current view, and is the only way to change it.
type tree struct {
	*env
	janitor *janitor
	mender  *worker              // ends the doubt after a failed commit, even if no other follows
	view    atomic.Pointer[view] // nil once closed

	_       [128]byte
	visible atomic.Uint64 // the sequence number of the last write that readers may see
	_       [128]byte

	nextFile atomic.Uint64

	commitMu sync.Mutex // guards what follows, and is held while the manifest is synced
	manifest *manifest.File
	doubtful []string // files of failed commits, which the manifest may name all the same

	mu        sync.Mutex // orders changes of view, and snapshots
	snapshots list.List  // of *Snapshot, oldest first
}

func newTree(env *env, state manifest.State) *tree {
	t := &tree{env: env, janitor: newJanitor(env), manifest: manifest.NewFile(env.FS, env.Dir, state, env.ManifestRoom)}
	t.mender = newWorker(env, "replacing the manifest", 1, func() (bool, error) { return false, t.resolveDoubt() })
	t.nextFile.Store(state.NextFile)
	t.visible.Store(state.LastSeq)
	state.Version.Ref()
	t.view.Store(&view{version: state.Version, flushedSeq: state.LastSeq})
	return t
}

func (t *tree) newNumber() uint64 { return t.nextFile.Add(1) - 1 }

// publish replaces the view with a changed copy.
func (t *tree) publish(change func(*view)) {
	t.mu.Lock()
	old := t.view.Load()
	next := &view{mems: old.mems, version: old.version, flushedSeq: old.flushedSeq}
	change(next)
	next.version.Ref()
	for _, m := range next.mems {
		m.views.Add(1)
	}
	t.view.Store(next)
	// Only a bulk load or recovery gets ahead of the committer, and neither runs beside a write.
	if next.flushedSeq > t.visible.Load() {
		t.visible.Store(next.flushedSeq)
	}
	t.mu.Unlock()
	t.janitor.views.add(oldView{view: old, owned: true})
	t.life.changed.broadcast()
}

// push adds a new memtable to the view.
func (t *tree) push(m *memory) {
	t.publish(func(v *view) { v.mems = slices.Insert(slices.Clone(v.mems), 0, m) })
}

// commit makes edit durable, and then visible. If flushed is not nil, that memtable
// leaves the view in the same step. The files that edit brings into being are in
// created, and are removed if it fails.
func (t *tree) commit(edit *manifest.Edit, created []string, flushed *memory) error {
	var err error
	if len(created) > 0 {
		err = t.FS.SyncDir(t.Dir)
	}
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	before, wasInDoubt := t.manifest.State(), t.manifest.InDoubt()
	if edit.NextFile = t.nextFile.Load(); err == nil {
		err = t.manifest.Commit(edit)
	}
	if err != nil {
		t.doubtful = append(t.doubtful, created...)
		if t.dropDoubtful(); t.manifest.InDoubt() && !wasInDoubt {
			t.mender.kick()
		}
		return err
	}
	t.dropDoubtful()
	after := t.manifest.State()
	t.janitor.expect(before.Version, edit)
	if after.Version != before.Version || after.LastSeq != before.LastSeq || flushed != nil {
		t.publish(func(v *view) {
			v.version, v.flushedSeq = after.Version, after.LastSeq
			v.mems = slices.DeleteFunc(slices.Clone(v.mems), func(m *memory) bool { return m == flushed })
		})
	}
	if flushed != nil {
		flushed.flushed.Store(true)
		t.janitor.add(chore{log: flushed.log})
	}
	t.dropLogs(before, after)
	return nil
}

// resolveDoubt rolls the manifest over after a failed commit. Work that is tried again
// calls it first, so that each attempt does not leave more files.
func (t *tree) resolveDoubt() error {
	if !t.inDoubt() {
		return nil
	}
	return t.commit(new(manifest.Edit), nil, nil)
}

func (t *tree) inDoubt() bool {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	return t.manifest.InDoubt()
}

func (t *tree) dropDoubtful() {
	if t.manifest.InDoubt() {
		return
	}
	for _, path := range t.doubtful {
		t.janitor.add(chore{path: path})
	}
	t.doubtful = nil
}

func (t *tree) dropLogs(before, after manifest.State) {
	for _, number := range before.Logs {
		if !slices.Contains(after.Logs, number) {
			t.janitor.add(chore{path: manifest.Path(t.Dir, number, manifest.LogExt)})
		}
	}
}

// seal writes the manifest of a store that has been flushed and is being closed.
func (t *tree) seal() error {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	before, next := t.manifest.State(), t.nextFile.Load()
	if err := t.manifest.Seal(&manifest.Edit{NextFile: next, DropLogsTo: next}); err != nil {
		return err
	}
	t.dropDoubtful()
	t.dropLogs(before, t.manifest.State())
	return nil
}

// close releases everything. Nothing else may still be able to change the view.
func (t *tree) close() {
	t.mu.Lock()
	last := t.view.Swap(nil)
	t.mu.Unlock()
	// What these files hold is synced, or its loss has been reported.
	for _, m := range last.mems {
		if m.log != nil {
			_ = m.log.Close()
		}
	}
	_ = t.manifest.Close()
	t.shelf.Close()
	t.janitor.close()
	t.pool.Close()
}

func paths(tables []*manifest.Table) []string {
	list := make([]string, len(tables))
	for i, t := range tables {
		list[i] = t.Path()
	}
	return list
}
