package work

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow/internal/vfs"
)

// grace is how long a call still waits for the disk after its context has ended. A healthy
// disk answers in that time, so the caller then learns the true outcome.
const grace = 250 * time.Millisecond

// ErrDetached means that Detach stopped waiting, and that its function may yet succeed.
var ErrDetached = errors.New("the disk is not answering")

// Detach runs do, which cannot be interrupted, and stops waiting for it a moment after ctx
// has ended. The error then wraps ErrDetached and the context's cause.
func Detach(ctx context.Context, do func() error) error {
	if ctx.Done() == nil {
		return do()
	}
	result := make(chan error, 1)
	go func() { result <- do() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-time.After(grace):
		return fmt.Errorf("%w: %w", context.Cause(ctx), ErrDetached)
	}
}

// DetachSyncs returns fsys with syncs that fail a moment after ctx has ended. It is for files
// that are removed after any error.
func DetachSyncs(ctx context.Context, fsys vfs.FS) vfs.FS { return detachedFS{fsys, ctx} }

type detachedFS struct {
	vfs.FS
	ctx context.Context
}

func (d detachedFS) Create(name string) (vfs.File, error) {
	file, err := d.FS.Create(name)
	if err != nil {
		return nil, err
	}
	return detachedFile{file, d.ctx}, nil
}

func (d detachedFS) SyncDir(dir string) error {
	return Detach(d.ctx, func() error { return d.FS.SyncDir(dir) })
}

type detachedFile struct {
	vfs.File
	ctx context.Context
}

func (f detachedFile) Sync() error { return Detach(f.ctx, f.File.Sync) }

// Sleep waits for d, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
