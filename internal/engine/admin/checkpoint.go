package admin

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
)

// Store is an open store.
type Store struct {
	Tree     *tree.Tree
	Secret   [manifest.SecretSize]byte
	ReadOnly bool
	Sync     bool
}

// Checkpoint makes a store at to that holds what this one holds now. It shares the tables by hard
// links where it can, and writes the memtables as tables of its own.
func (s *Store) Checkpoint(ctx context.Context, to Place) error {
	ref, err := s.Tree.Acquire(nil)
	if err != nil {
		return err
	}
	defer s.Tree.Release(ref)
	state := manifest.State{Format: s.Tree.Format(), Secret: s.Secret, NextFile: s.Tree.NextNumber(), LastSeq: ref.Seq, Version: ref.View.Version}
	return build(ctx, to, state, func(b *builder) error {
		for _, t := range ref.View.Version.Tables() {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			// Beside a writer, the name of a read-only store's table may be gone, but is never another's.
			if b.dir.LinkFrom(s.Tree.Dir.Dir, manifest.Name(t.Number, manifest.TableExt)) == nil {
				continue
			}
			if err := b.copyTable(ctx, t); err != nil {
				return err
			}
		}
		return b.writeMemtables(ctx, ref.ReadState)
	})
}

func (b *builder) writeMemtables(ctx context.Context, state tree.ReadState) error {
	for _, m := range state.View.OldestFirst() {
		edit, _, err := b.writer.Flush(ctx, background.Flush{
			Memtable: m.Table, LastSeq: min(state.Seq, m.LastSeq()), Version: b.state.Version, Readers: background.KeepExpired,
		})
		if err == nil {
			err = b.apply(edit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyTable gives the new store a copy of t, under the same number.
func (b *builder) copyTable(ctx context.Context, t *manifest.Table) error {
	to, err := b.fsys.Create(manifest.Path(b.dir.Path(), t.Number, manifest.TableExt))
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
