package commit

import (
	"context"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/work"
)

// failedSyncPause is how long a consumer of the feed waits before it has a failed sync tried again.
const failedSyncPause = 50 * time.Millisecond

// AwaitDurable returns when a write after seq is durable, or may be. While it waits, a write starts
// a sync at once. A sync that fails is for Health to report.
func (c *Committer) AwaitDurable(ctx context.Context, seq uint64) error {
	if err := c.awaitWrite(ctx, seq); err != nil || c.opts.Sync {
		return err
	}
	durable := func() bool { return seq < max(c.syncedSeq.Load(), c.parts.Tree.Peek().FlushedSeq) }
	if c.syncer.Await(ctx, durable) != nil {
		return work.Sleep(ctx, failedSyncPause)
	}
	return nil
}

// awaitWrite is woken by the end of a sync, so writers need look for consumers only when they start its clock.
func (c *Committer) awaitWrite(ctx context.Context, seq uint64) error {
	p := &c.parts
	c.consumers.Add(1)
	defer c.consumers.Add(-1)
	for {
		changed := p.Group.Changed.Next()
		c.unsyncedLog.Store(false) // so that any write which is not visible below starts a sync
		if p.Tree.Visible() > seq {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.Group.Context().Done():
			return base.ErrClosed
		}
	}
}

// publishSynced makes the writes up to seq visible, which are durable already.
func (c *Committer) publishSynced(seq uint64) {
	if c.parts.Tree.RaiseVisible(seq); c.consumers.Load() > 0 {
		c.parts.Group.Changed.Broadcast()
	}
}
