package engine

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/winnow/winnow/internal/backup"
)

// Copy writes all that the store holds now into the new one that to describes. It is the restore of a
// plain backup that never leaves memory, so the two stores share no file and no key.
func (e *Engine) Copy(ctx context.Context, to Config) error {
	return e.group.Call(ctx, func(ctx context.Context) error {
		var failure error
		next, stop := iter.Pull(func(yield func([]byte) bool) { failure = e.backup(ctx, yieldingWriter(yield), nil, nil) })
		defer stop()
		source, err := backup.NewReader(&pullingReader{next: next}, nil)
		if err == nil {
			err = restore(ctx, to, source)
		}
		return cmp.Or(failure, err) // a failed backup looks to its reader like one that is cut short
	})
}

type yieldingWriter func([]byte) bool

func (yield yieldingWriter) Write(p []byte) (int, error) {
	if !yield(p) {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

type pullingReader struct {
	next func() ([]byte, bool)
	rest []byte
}

func (r *pullingReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		var more bool
		if r.rest, more = r.next(); !more {
			return 0, io.EOF
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
