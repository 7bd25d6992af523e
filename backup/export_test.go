package backup

import (
	"context"
	"time"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/vfs"
)

// DirOn is Dir on another file system.
func DirOn(fsys vfs.FS, path string) Bucket { return &dirBucket{fsys: fsys, root: path} }

// RestoreOn is Restore into a directory of fsys, with little memory.
func RestoreOn(ctx context.Context, fsys vfs.FS, dir string, from Bucket, at time.Time) error {
	cfg := engine.DefaultConfig(fsys, dir)
	cfg.MemoryBudget, cfg.MemtableSize = 512<<10, 32<<10
	return restore(ctx, cfg, from, at)
}
