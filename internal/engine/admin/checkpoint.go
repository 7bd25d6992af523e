package admin

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/winnow/winnow/internal/cache"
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

// Checkpoint makes a store at to that holds what this one holds now. It shares the tables and
// blob files by hard links where it can, and writes the memtables as tables of its own.
func (s *Store) Checkpoint(ctx context.Context, to Place) error {
	ref, err := s.Tree.Acquire(nil)
	if err != nil {
		return err
	}
	defer s.Tree.Release(ref)
	return build(ctx, to, s.stateOf(ref.ReadState), func(b *builder) error {
		for f := range ref.View.Keyspaces.Files() {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			// Beside a writer, the name of a read-only store's file may be gone, but is never another's.
			if b.dir.LinkFrom(s.Tree.Dir.Dir, filepath.Base(f.Path())) == nil {
				continue
			}
			if err := b.copyFile(ctx, f.File()); err != nil {
				return err
			}
		}
		return b.writeMemtables(ctx, ref.ReadState)
	})
}

// stateOf returns the state of a copy that has the tables of from, and is to get its memtables.
func (s *Store) stateOf(from tree.ReadState) manifest.State {
	all := from.View.Keyspaces
	return manifest.State{
		Format: s.Tree.Format(), Secret: s.Secret, NextFile: s.Tree.NextNumber(), LastSeq: from.Seq,
		Keyspaces: all, LastKeyspace: all.All[len(all.All)-1].ID, Keys: s.Tree.Keys().ForCopy(),
	}
}

func (b *builder) writeMemtables(ctx context.Context, state tree.ReadState) error {
	for _, m := range state.View.OldestFirst() {
		edit, _, err := b.writer.Flush(ctx, background.Flush{
			Memtable: m.Table, LastSeq: min(state.Seq, m.LastSeq()), Keyspaces: b.state.Keyspaces, Readers: background.KeepExpired,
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

// copyFile gives the new store a copy of from, under the same name.
func (b *builder) copyFile(ctx context.Context, from *cache.File) error {
	to, err := b.fsys.Create(b.dir.Join(filepath.Base(from.Name)))
	if err != nil {
		return err
	}
	err = from.Pieces(func(piece []byte, at int64) error {
		_, err := to.WriteAt(piece, at)
		return errors.Join(context.Cause(ctx), err)
	})
	if err == nil {
		err = to.Sync()
	}
	return errors.Join(err, to.Close())
}
