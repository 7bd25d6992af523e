package backup

import (
	"context"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/vfs"
)

// DirOn is Dir on another file system.
func DirOn(fsys vfs.FS, path string) Bucket { return &dirBucket{fsys: fsys, root: path} }

// RestoreOn is Restore into a directory of fsys, with little memory.
func RestoreOn(ctx context.Context, fsys vfs.FS, dir string, from Bucket, at time.Time) error {
	return RestoreWithKey(ctx, fsys, dir, from, at, nil)
}

// RestoreWithKey is RestoreOn for an encrypted store.
func RestoreWithKey(ctx context.Context, fsys vfs.FS, dir string, from Bucket, at time.Time, key []byte) (err error) {
	cfg := engine.DefaultConfig(fsys, dir)
	if cfg.Key, err = crypt.NewKey(key); err != nil {
		return err
	}
	cfg.MemoryBudget, cfg.MemtableSize = 512<<10, 32<<10
	return restore(ctx, cfg, from, at)
}

// SetLeastOutweighed makes streams start new bases sooner, until undo is called.
func SetLeastOutweighed(bytes int64) (undo func()) {
	old := leastOutweighed
	leastOutweighed = bytes
	return func() { leastOutweighed = old }
}

// Forged returns a segment with sound checksums, whose first frame's keyspaces and commits change has had.
func Forged(ctx context.Context, b Bucket, name string, change func(parts [][]byte)) ([]byte, error) {
	s, err := readSegment(ctx, b, entry{Object: Object{name, 1 << 30}}, true)
	if err != nil {
		return nil, err
	}
	f := s.Frames[0]
	commits, err := s2.Decode(nil, f.data)
	if err != nil {
		return nil, err
	}
	change(append([][]byte{commits}, f.Keyspaces...))
	f.data = s2.Encode(nil, commits)
	f.Size, f.Sum = int64(len(f.data)), base.Checksum(0, f.data)
	return s.encode(nil)
}
