package engine

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// Checkpoint makes a store in dir on fsys that holds what this one holds now. It shares
// the tables by hard links where it can, and writes the memtables as tables of its own, so
// it changes nothing here.
func (e *Engine) Checkpoint(ctx context.Context, fsys vfs.FS, dir string) error {
	return e.life.call(ctx, func(ctx context.Context) error {
		h, err := e.tree.hold(nil)
		if err != nil {
			return err
		}
		defer e.tree.release(h)
		cfg := e.Config
		cfg.FS, cfg.Dir, cfg.OpenTables = fsys, dir, 2
		state := manifest.State{Secret: e.secret, NextFile: e.tree.nextFile.Load(), LastSeq: h.seq, Version: h.view.version}
		return build(cfg, state, func(b *builder) error {
			for _, t := range h.view.version.Tables() {
				if err := b.adopt(ctx, t, fsys == e.FS); err != nil {
					return err
				}
			}
			return b.writeMemtables(ctx, h.moment)
		})
	})
}

func (b *builder) writeMemtables(ctx context.Context, at moment) error {
	for i, m := range at.view.oldestFirst() {
		seq := at.seq
		if i > 0 || m.frozen.Load() {
			seq = min(seq, m.lastSeq)
		}
		edit, _, err := writeMemtable(ctx, b.picker, b.job, b.state.Version, keepExpired, m.Table, seq)
		if err == nil {
			err = b.apply(edit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// adopt gives the new store the table t, under the same number.
func (b *builder) adopt(ctx context.Context, t *manifest.Table, mayLink bool) error {
	path := manifest.Path(b.Dir, t.Number, manifest.TableExt)
	if err := context.Cause(ctx); err != nil || mayLink && b.FS.Link(t.Path(), path) == nil {
		return err
	}
	to, err := b.FS.Create(path)
	if err != nil {
		return err
	}
	buf := make([]byte, min(t.Size, 1<<20))
	for at := int64(0); at < t.Size && err == nil; at += int64(len(buf)) {
		piece := buf[:min(int64(len(buf)), t.Size-at)]
		if err = errors.Join(context.Cause(ctx), t.File().ReadAt(piece, at)); err == nil {
			_, err = to.WriteAt(piece, at)
		}
	}
	if err == nil {
		err = to.Sync()
	}
	return errors.Join(err, to.Close())
}
