package tree

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/manifest"
)

// Commit makes edit durable, and then visible. If flushed is not nil, that memtable leaves the
// view in the same step. The files that edit brings into being are in created, and are removed
// if it fails.
func (t *Tree) Commit(edit *manifest.Edit, created []string, flushed *Memtable) error {
	var err error
	if len(created) > 0 {
		err = t.Dir.SyncDir(t.Dir.Path())
	}
	if flushed != nil && err == nil {
		edit.PastLogs = t.sealForHistory(flushed)
	}
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	return t.commitLocked(edit, t.withoutDropped(edit, created), flushed, err)
}

// commitLocked only cleans up if it is given an error.
func (t *Tree) commitLocked(edit *manifest.Edit, created []string, flushed *Memtable, err error) error {
	before := t.manifest.State()
	wasInDoubt := t.manifest.InDoubt()
	edit.NextFile = t.nextFile.Load()
	if flushed != nil && flushed.Abandoned { // the numbers of its failed writes are used again
		t.beginEpoch(flushed.LastSeq(), flushed.LogNumber)
	}
	t.history.amend(edit, before)
	if err == nil {
		err = t.write(func() error { return t.manifest.Commit(edit) })
	}
	if err != nil {
		if edit.LastSeq > t.Visible() && edit.DropLogsTo == 0 { // and so are those of a failed bulk load
			t.beginEpoch(t.Visible(), t.NextNumber()-1)
		}
		t.doubtful = append(t.doubtful, created...)
		t.dropDoubtful()
		if t.manifest.InDoubt() && !wasInDoubt {
			t.manifestRetry.Kick()
		}
		return err
	}
	t.dropDoubtful()
	after := t.manifest.State()
	t.format.Store(int64(after.Format))
	t.keys.Store(after.Keys)
	t.adoptFeed(before.Feed, after.Feed)
	t.releaseDropped()
	t.cleaner.noteObsolete(obsoleteFiles(before.Keyspaces, after.Keyspaces, edit))
	if after.Keyspaces != before.Keyspaces || after.LastSeq != before.LastSeq || flushed != nil {
		t.publish(func(v *View) {
			v.Keyspaces, v.FlushedSeq = after.Keyspaces, after.LastSeq
			v.Mems = slices.DeleteFunc(slices.Clone(v.Mems), func(m *Memtable) bool { return m == flushed })
		})
	}
	if flushed != nil {
		flushed.flushed.Store(true)
		if flushed.Log != nil {
			t.cleaner.add(cleanup{log: flushed.Log})
		}
	}
	t.dropLogs(before, after)
	return nil
}

// write runs a change of the manifest, unless the store is gone. It needs commitMu.
func (t *Tree) write(change func() error) error {
	err := t.Dir.CheckManifest()
	removed := errors.Is(err, disk.ErrManifestRemoved)
	if removed {
		// If that is all that was removed, a roll-over mends the store.
		_ = t.manifest.Close() // its content is in the state
		err = t.checkFiles()
	}
	if err == nil {
		err = change()
	}
	switch {
	case errors.Is(err, syscall.ENOSPC):
		t.Reserve.Spend() // for the next attempt
	case removed && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, base.ErrCorrupt)):
		err = t.Dir.Gone("its files were removed")
	}
	return err
}

// checkFiles returns an error if a file of the store is missing. It needs commitMu.
func (t *Tree) checkFiles() error {
	files, err := t.Dir.Listing()
	if err != nil {
		return err
	}
	return files.CheckWhole(t.manifest.State())
}

// CheckPresent returns an error if the store was removed or replaced while it was open.
func (t *Tree) CheckPresent() error {
	err := t.Dir.CheckManifest()
	if errors.Is(err, disk.ErrManifestRemoved) {
		return t.RollOver()
	}
	return err
}

// RollOver replaces the manifest with one that holds the present state, and nothing of its history.
func (t *Tree) RollOver() error {
	t.commitMu.Lock()
	_ = t.manifest.Close() // all that it holds is synced
	t.commitMu.Unlock()
	return t.Commit(new(manifest.Edit), nil, nil)
}

// ResolveDoubt rewrites the manifest after a failed write, which may still have reached the disk,
// so that the files of that edit can be deleted. Work that is tried again calls it first, or each
// attempt would leave more files. So it also fails if the store is gone. It does the same after
// the drop of a keyspace.
func (t *Tree) ResolveDoubt() error {
	t.commitMu.Lock()
	differs := t.differs()
	t.commitMu.Unlock()
	if !differs {
		return t.CheckPresent()
	}
	return t.Commit(new(manifest.Edit), nil, nil)
}

// AwaitManifest returns when the manifest is not in doubt, or with the error that keeps it so.
func (t *Tree) AwaitManifest(ctx context.Context) error { return t.manifestRetry.Finish(ctx) }

// InDoubt reports whether the manifest on disk may hold an edit that failed.
func (t *Tree) InDoubt() bool {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	return t.manifest.InDoubt()
}

// differs reports whether the manifest on disk may not hold the state. It needs commitMu.
func (t *Tree) differs() bool { return t.manifest.InDoubt() || len(t.dropped) > 0 }

func (t *Tree) dropDoubtful() {
	if t.manifest.InDoubt() {
		return
	}
	for _, path := range t.doubtful {
		t.cleaner.add(cleanup{path: path})
	}
	t.doubtful = nil
}

func (t *Tree) dropLogs(before, after manifest.State) {
	for _, number := range before.Logs {
		if !slices.Contains(after.Logs, number) {
			t.cleaner.add(cleanup{path: t.Dir.LogPath(number)})
		}
	}
}

// KeepLogs makes logs the only ones of the store, from the next manifest on. It is for recovery.
func (t *Tree) KeepLogs(logs []uint64) {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	for _, number := range t.manifest.State().Logs {
		if !slices.Contains(logs, number) {
			t.doubtful = append(t.doubtful, t.Dir.LogPath(number))
		}
	}
	t.manifest.SetLogs(logs)
	t.manifestRetry.Kick()
}

// Inspect runs look on the manifest, which does not change meanwhile.
func (t *Tree) Inspect(look func(state manifest.State, inDoubt bool) error) error {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	return look(t.manifest.State(), t.differs())
}

// Seal writes the manifest of a store that has been flushed and is being closed.
func (t *Tree) Seal() error {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	before := t.manifest.State()
	next := t.nextFile.Load()
	edit := &manifest.Edit{NextFile: next, DropLogsTo: next}
	t.history.amend(edit, before)
	if err := t.write(func() error { return t.manifest.Seal(edit) }); err != nil {
		return err
	}
	t.adoptFeed(before.Feed, t.manifest.State().Feed)
	t.dropDoubtful()
	t.releaseDropped()
	t.dropLogs(before, t.manifest.State())
	return nil
}

// CheckClosed returns an error if the next Open would miss the store, or one of its files.
func (t *Tree) CheckClosed() error {
	if err := t.CheckPresent(); err != nil {
		return err
	}
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	if err := t.checkFiles(); errors.Is(err, base.ErrCorrupt) {
		return err
	}
	return nil
}
