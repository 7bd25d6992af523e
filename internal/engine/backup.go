package engine

import (
	"cmp"
	"context"
	"io"

	"github.com/winnow/winnow/internal/backup"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/engine/tree"
)

// Origin returns what a backup records of the store besides its content.
func (e *Engine) Origin() backup.Origin {
	return backup.Origin{Format: e.Tree.Format(), Mode: disk.ModeOf(e.Tree.Dir, e.Tree.Dir.Path())}
}

// Backup writes every keyspace to w, as s or else the present has it.
func (e *Engine) Backup(ctx context.Context, w io.Writer, s *tree.Snapshot) error {
	return e.backup(ctx, w, s, e.Tree.Keys().Key())
}

func (e *Engine) backup(ctx context.Context, w io.Writer, s *tree.Snapshot, key *crypt.Key) error {
	it, err := e.Reader.NewIterator(0, base.Range{}, s, nil)
	if err != nil {
		return err
	}
	defer it.Close()
	out := backup.NewWriter(w, e.Origin(), key)
	for k := range it.Keyspaces() {
		if err := cmp.Or(ctx.Err(), out.Keyspace(k.Record(), it.Seq())); err != nil {
			return err
		}
		for ok := it.SeekGE(nil); ok; ok = it.Next() {
			for part := range it.Parts() {
				if wrote, err := out.Add(part); err != nil {
					return err
				} else if wrote && ctx.Err() != nil {
					return ctx.Err()
				}
			}
		}
		if err := it.Err(); err != nil {
			return err
		}
	}
	return out.Finish()
}

// Restore makes the store that cfg describes out of a backup, which gives it its format unless
// cfg has a newer one.
func Restore(ctx context.Context, cfg Config, r io.Reader) error {
	source, err := backup.NewReader(r, cfg.Key)
	if err != nil {
		return err
	}
	return restore(ctx, cfg, source)
}

func restore(ctx context.Context, cfg Config, source *backup.Reader) error {
	if mode := source.Origin.Mode; mode != 0 {
		cfg.FileMode = cmp.Or(cfg.FileMode, 0o644)&mode | 0o600
	}
	return admin.Restore(ctx, cfg.Place(), source)
}
