package engine

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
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
		errs := []error{e.checkManifest(), e.checkLevels(h)}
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
func (e *Engine) checkManifest() error {
	if e.ReadOnly {
		return nil
	}
	e.tree.commitMu.Lock()
	defer e.tree.commitMu.Unlock()
	path := filepath.Join(e.Dir, manifest.FileName)
	stored, err := manifest.Load(e.FS, e.shelf)
	if errors.Is(err, fs.ErrNotExist) {
		return base.Corrupt(path, 0, "the file is missing")
	} else if err != nil || e.tree.manifest.InDoubt() {
		return err
	}
	if !stored.Equal(e.tree.manifest.State()) {
		return base.Corrupt(path, 0, "it has lost edits")
	}
	return nil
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

func (e *Engine) checkLog(m *memory) error {
	if m.log == nil {
		return nil
	}
	// What is appended while the log is read may be seen in part, so only this much counts.
	appended, _ := m.log.Size()
	var reached int64
	err := readLog(e.FS, manifest.Path(e.Dir, m.logNumber, manifest.LogExt), func(r *wal.Reader) (err error) {
		for err == nil && reached < appended {
			_, err = r.Next()
			reached = r.Offset()
		}
		return err
	})
	if errors.Is(err, io.EOF) || reached >= appended || m.flushed.Load() {
		return nil
	}
	return err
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
	return r.Verify(ctx)
}
