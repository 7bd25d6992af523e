package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// Check reads every file from the disk again, and reports all that are damaged.
func (e *Engine) Check(ctx context.Context) error {
	return e.life.call(ctx, func(ctx context.Context) error {
		h, err := e.tree.hold(nil)
		if err != nil {
			return err
		}
		defer e.tree.release(h)
		errs := []error{e.checkManifest(h), e.checkLevels(h)}
		for _, m := range h.view.mems {
			errs = append(errs, e.checkLog(m))
		}
		for _, t := range h.view.version.Tables() {
			if errs = append(errs, e.checkTable(ctx, t)); ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		return errors.Join(errs...)
	})
}

// checkManifest has nothing to do for a read-only store, whose Open has just done it, and
// whose manifest a writer may be changing.
func (e *Engine) checkManifest(h hold) error {
	if e.ReadOnly {
		return nil
	}
	e.tree.commitMu.Lock()
	defer e.tree.commitMu.Unlock()
	state := e.tree.manifest.State()
	stored, err := loadManifest(e.FS, e.shelf)
	if err == nil && !e.tree.manifest.InDoubt() && !stored.Equal(state) {
		err = base.Corrupt(filepath.Join(e.Dir, manifest.FileName), 0, "it has lost edits")
	}
	// A spare log belongs to no memtable yet, but Open needs it all the same.
	for _, number := range state.Logs {
		if !slices.ContainsFunc(h.view.mems, func(m *memory) bool { return m.logNumber == number }) {
			path := manifest.Path(e.Dir, number, manifest.LogExt)
			err = errors.Join(err, readLog(e.FS, path, func(*wal.Reader) error { return nil }))
		}
	}
	return err
}

// loadManifest reads a manifest that has to be there.
func loadManifest(fsys vfs.FS, shelf *manifest.TableSet) (manifest.State, error) {
	state, err := manifest.Load(fsys, shelf)
	if errors.Is(err, fs.ErrNotExist) {
		err = base.Corrupt(filepath.Join(shelf.Dir, manifest.FileName), 0, "the file is missing")
	}
	return state, err
}

// checkLevels checks what the manifest's reader cannot: that no table is from the future,
// and that a run of level 0 has nothing newer than its place says.
func (e *Engine) checkLevels(h hold) error {
	for place, t := range h.view.version.Tables() {
		if t.LastSeq() > h.view.flushedSeq || place.Level == 0 && t.LastSeq() > place.Order {
			return base.Corrupt(t.Path(), 0, "it has writes too new for its place in the tree")
		}
	}
	return nil
}

// checkLog knows how long the log should be, so it also finds what recovery would take
// for a torn tail.
func (e *Engine) checkLog(m *memory) error {
	if m.log == nil {
		return nil
	}
	// What is appended while the log is read may be seen in part, so only this much counts.
	appended, _ := m.log.Size()
	if e.Config.Sync {
		_ = m.log.Sync() // records wait in memory for it, and Err tells of a failure
	}
	path := manifest.Path(e.Dir, m.logNumber, manifest.LogExt)
	var reached int64
	err := readLog(e.FS, path, func(r *wal.Reader) (err error) {
		for err == nil && reached < appended {
			_, err = r.Next()
			reached = r.Offset()
		}
		return err
	})
	switch {
	case reached >= appended || m.flushed.Load():
		return nil
	case !errors.Is(err, io.EOF):
		return err
	case m.log.Err() != nil: // it was given up, and its memtable is to be flushed
		return nil
	}
	return base.Corrupt(path, reached, "records that were written cannot be read")
}

// checkTable opens the table afresh, so that nothing cached hides damage.
func (e *Engine) checkTable(ctx context.Context, t *manifest.Table) error {
	c := cache.New(max(t.FilterBytes*2, 1<<20))
	defer c.Close()
	file := t.File()
	if !e.ReadOnly { // where the open descriptor may be all that is left of it
		file = cache.NewFiles(e.FS, 1).File(t.Path(), t.Size)
		defer file.Close()
	}
	r, err := sstable.Open(file, c, sstable.ReaderOptions{Keyed: e.shelf.Options.Keyed, Unmapped: true})
	if err != nil {
		return err
	}
	if !r.Properties().Equal(t.Properties) {
		return base.Corrupt(t.Path(), 0, "not the table that the manifest describes")
	}
	if err := r.Verify(ctx); err != nil || e.ReadOnly {
		return err
	}
	info, err := e.FS.Stat(t.Path())
	if err == nil && info.Size() != t.Size {
		err = base.Corrupt(t.Path(), t.Size, "the file goes on past its footer")
	}
	return err
}
