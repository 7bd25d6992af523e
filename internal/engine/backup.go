package engine

import (
	"cmp"
	"context"
	"io"

	"github.com/winnow/winnow/internal/backup"
	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/engine/disk"
)

// Origin returns what a backup records of the store besides its content.
func (e *Engine) Origin() backup.Origin {
	return backup.Origin{Format: e.Tree.Format(), Mode: disk.ModeOf(e.Tree.Dir, e.Tree.Dir.Path())}
}

// Restore makes the store that cfg describes out of a backup, which gives it its format.
func Restore(ctx context.Context, cfg Config, r io.Reader) error {
	source, err := backup.NewReader(r)
	if err != nil {
		return err
	}
	if mode := source.Origin.Mode; mode != 0 {
		cfg.FileMode = cmp.Or(cfg.FileMode, 0o644)&mode | 0o600
	}
	return admin.Build(ctx, cfg.Place(), source.Origin.Format, source)
}
