package engine

import (
	"context"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// freeze hands m to the flusher, if it is still the active memtable.
func (c *committer) freeze(m *memory) {
	if m.frozen.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.active == m {
		c.freezeLocked()
	}
}

func (c *committer) freezeLocked() {
	m := c.active
	if m == nil {
		return
	}
	c.unsynced.Wait()
	// Whatever is not visible now has failed. The flush leaves it out, and its numbers are free.
	c.active, c.lastSeq = nil, c.tree.visible.Load()
	if m.log.Err() != nil {
		c.abandoned = m
	}
	m.lastSeq = c.lastSeq
	m.size.Store(m.Size())
	m.frozen.Store(true)
	c.flusher.kick()
}

// rotate starts a new log, and a memtable with room for a batch.
func (c *committer) rotate(count, size int) error {
	switch {
	case c.life.closed.Load():
		return base.ErrClosed
	case c.ReadOnly:
		return base.ErrReadOnly
	}
	c.freezeLocked()
	if err := c.awaitRoom(c.life.ctx, c.memtables()-1); err != nil {
		return err
	}
	m, err := c.logs.take()
	if err != nil {
		return err
	}
	m.Table = c.pool.New(count, size)
	c.active, c.nextLook = m, 0
	c.tree.push(m)
	if _, err := m.log.Append(batch.Start(c.lastSeq)); err != nil {
		return c.giveUp(err)
	}
	return nil
}

// awaitRoom waits until at most mems memtables are left, and level 0 can take another run.
// Pacing is meant to keep it from ever waiting.
func (c *committer) awaitRoom(ctx context.Context, mems int) error {
	flushed := func() bool {
		return len(c.tree.peek().mems) <= mems && (c.abandoned == nil || c.abandoned.flushed.Load())
	}
	compacted := func() bool { return len(c.tree.peek().version.Level(0)) < stopRuns }
	if !flushed() || !compacted() {
		defer c.stats.stalledSince(time.Now())
	}
	if err := c.flusher.await(ctx, flushed); err != nil {
		return err
	}
	c.abandoned = nil
	return c.compactor.await(ctx, compacted)
}

// tend does what is too costly to consider at every write.
func (c *committer) tend() {
	m := c.active
	m.size.Store(m.Size())
	c.nextLook = m.Size() + c.MemtableSize/paceSteps
	fullness, v := m.Fullness(), c.tree.peek()
	if fullness >= 0.25 {
		c.logs.prepare()
	}
	if c.Stepped {
		return
	}
	pause := c.pacer.pause(time.Now(), fullness, len(v.mems) >= c.memtables(), len(v.version.Level(0)))
	if pause == 0 {
		return
	}
	c.nextLook = 0
	defer c.stats.stalledSince(time.Now())
	c.pacer.sleep(pause, c.life.ctx.Done())
}
