package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
)

// maxAttempts bounds how often a call starts again because another changed the bucket under it.
const maxAttempts = 16

// transfers is how many objects are moved at once.
var transfers = 4

// forEach calls do for the numbers below n, a few at a time, and stops at the first error.
func forEach(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(n, transfers) {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < n && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				if err := do(ctx, i); err != nil {
					cancel(err)
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

// errShort means that a reader ended early without an error of its own.
var errShort = errors.New("it is cut short")

// copyAll copies size bytes, unless ctx ends first.
func copyAll(ctx context.Context, w io.Writer, r io.Reader, size int64) error {
	const stride = 4 << 20
	buf := make([]byte, min(max(size, 1), 256<<10))
	for ; size > 0; size -= stride {
		n, err := io.CopyBuffer(w, io.LimitReader(r, min(size, stride)), buf)
		if err == nil && n < min(size, stride) {
			err = errShort
		}
		if err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// download writes f's object to w. What it wrote is sound only if it returns nil.
func download(ctx context.Context, b Bucket, f file, w io.Writer) error {
	r, err := b.Get(ctx, f.object())
	if errors.Is(err, fs.ErrNotExist) {
		return damaged(f.object(), "it is missing")
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", f.object(), err)
	}
	defer r.Close()
	sum := sha256.New()
	switch err := copyAll(ctx, io.MultiWriter(sum, w), r, f.Size); {
	case errors.Is(err, errShort):
		return damaged(f.object(), "%v", err)
	case err != nil:
		return fmt.Errorf("copying %s: %w", f.object(), err)
	case digest(sum.Sum(nil)) != f.Hash:
		return damaged(f.object(), "its content does not have that hash")
	}
	return nil
}

// claim puts data under a name that others may want too, and fails with fs.ErrExist if one of them
// has it. An earlier attempt whose answer was lost is not such another.
func claim(ctx context.Context, b Bucket, name string, data []byte) error {
	err := b.Put(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if errors.Is(err, fs.ErrExist) {
		if same, readErr := holds(ctx, b, name, data); same {
			return nil
		} else if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
			err = readErr
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}

func holds(ctx context.Context, b Bucket, name string, data []byte) (bool, error) {
	r, err := b.Get(ctx, name)
	if err != nil {
		return false, err
	}
	defer r.Close()
	there, err := io.ReadAll(io.LimitReader(r, int64(len(data))+1))
	return err == nil && bytes.Equal(there, data), err
}
