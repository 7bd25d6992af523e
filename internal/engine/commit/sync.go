package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
)

// A Tail is, under Sync, the writes up to one that has its place in the log and may not be durable yet.
type Tail struct {
	Memtable *tree.Memtable
	Seq      uint64
	end      int64 // in the log
}

// Pending returns the last write if that is still waiting for the disk, and otherwise nil.
func (c *Committer) Pending() *Tail {
	if tail := c.tail.Load(); tail != nil && tail.Seq > c.parts.Tree.Visible() {
		return tail
	}
	return nil
}

// publish makes the last write visible, and starts the clock for the periodic sync. Under Sync it
// returns the tail to wait for instead. It needs the lock.
func (c *Committer) publish() *Tail {
	if c.opts.Sync {
		tail := &Tail{c.active, c.lastSeq, c.logEnd}
		c.tail.Store(tail)
		c.unsynced.Add(1)
		return tail
	}
	c.parts.Tree.SetVisible(c.lastSeq)
	if !c.unsyncedLog.Load() {
		c.unsyncedLog.Store(true)
		if c.consumers.Load() > 0 {
			c.syncer.Kick()
		} else {
			c.syncer.KickIn(c.opts.SyncInterval)
		}
	}
	return nil
}

// awaitOwnSync completes a write for which publish returned tail.
func (c *Committer) awaitOwnSync(ctx context.Context, tail *Tail) error {
	if tail == nil {
		return nil
	}
	if ctx.Done() == nil || tail.Memtable.Log.Join(ctx.Done(), tail.end) { // which spares it a goroutine
		return c.syncTo(tail, c.unsynced.Done)
	}
	err := work.Detach(ctx, func() error { return c.syncTo(tail, c.unsynced.Done) })
	if errors.Is(err, work.ErrDetached) {
		return fmt.Errorf("winnow: the write is waiting for a sync, and may yet succeed: %w", err)
	}
	return err
}

// Await returns when the writes of tail, which may be nil, are durable and visible, or have failed.
func (c *Committer) Await(ctx context.Context, tail *Tail) error {
	if tail == nil {
		return nil
	}
	return work.Detach(ctx, func() error { return c.syncTo(tail, func() {}) })
}

// syncTo calls settled once the outcome is known to readers, and before it takes the lock.
func (c *Committer) syncTo(tail *Tail, settled func()) error {
	err := tail.Memtable.Log.SyncTo(tail.end)
	if err == nil {
		c.publishSynced(tail.Seq)
	}
	if err != nil && !tail.Memtable.Frozen() { // or else it is old news, and the log may even be closed
		c.logs.worker.ReportError(err)
	}
	settled()
	if err != nil {
		c.freeze(tail.Memtable)
	}
	return c.explain(err)
}

// explain returns err, unless the deeper cause is that the store is gone.
func (c *Committer) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(c.CheckPresent(), err)
	}
	return err
}

// Sync makes all earlier writes durable.
func (c *Committer) Sync() error {
	if err := c.Writable(); err != nil {
		return err
	}
	if !c.opts.Sync {
		if err := c.syncLogs(); err != nil {
			return c.explain(err)
		}
	}
	return cmp.Or(c.parts.Group.Err(), c.CheckPresent())
}

// CheckPresent returns an error if the store was removed or replaced while it was open.
func (c *Committer) CheckPresent() error {
	if c.parts.Tree.Dir.CheckManifest() == nil {
		return nil
	}
	return c.parts.Group.Call(context.Background(), func(context.Context) error { return c.parts.Tree.CheckPresent() })
}

// syncLogs goes from the oldest log to the newest, so that a marker in one also vouches for those
// before it. A log that has failed is made durable by flushing its memtable.
func (c *Committer) syncLogs() error {
	for _, m := range c.parts.Tree.Peek().OldestFirst() {
		if m.Log == nil {
			continue
		}
		failedBefore := m.Log.Err() != nil
		err := m.Log.Sync()
		if err == nil || m.Flushed() {
			continue
		}
		c.freeze(m)
		if failedBefore && !errors.Is(err, base.ErrClosed) {
			err = c.parts.Flusher.Worker.Await(context.Background(), m.Flushed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
