package engine

import (
	"context"
	"time"

	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/vfs"
)

// exportedMemtableBytes is how much an export takes from the memtables rather than flush them.
const exportedMemtableBytes = 256 << 10

// Export gives use the files of a store that holds what this one holds now. Close cancels its context.
func (e *Engine) Export(ctx context.Context, use func(context.Context, *admin.Export) error) error {
	scratch := e.cfg
	scratch.FS, scratch.Dir = vfs.NewMem(), "export"
	return e.group.Call(ctx, func(ctx context.Context) error {
		// Flushed tables are shared with later exports. A store that cannot flush needs its backup most.
		if !e.cfg.ReadOnly && e.flusher.Worker.Failure() == nil && e.loggedBytes() > exportedMemtableBytes {
			_ = e.Committer.Flush(ctx)
		}
		return e.admin.Export(ctx, scratch.Place(), func(x *admin.Export) error {
			_ = work.Detach(ctx, e.Committer.Sync) // or else a power loss may leave the store behind its export
			return use(ctx, x)
		})
	})
}

func (e *Engine) loggedBytes() (total int64) {
	for _, m := range e.Tree.Peek().Mems {
		if m.Log != nil {
			used, _ := m.Log.Size()
			total += used
		}
	}
	return total
}

// Family returns a name that the store shares with its copies alone.
func (e *Engine) Family() string { return e.admin.Family() }

// Now returns the time by the store's clock, at its full precision.
func (e *Engine) Now() time.Time {
	if e.cfg.Now != nil {
		return e.cfg.Now()
	}
	return time.Now()
}

// ReadOnly reports whether the store was opened so.
func (e *Engine) ReadOnly() bool { return e.cfg.ReadOnly }

// Closed returns a channel that Close closes.
func (e *Engine) Closed() <-chan struct{} { return e.group.Context().Done() }
