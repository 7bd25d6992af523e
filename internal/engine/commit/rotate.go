package commit

import (
	"context"
	"time"

	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
)

// admit is the slow path of a write: it makes sure of room on the disk and in the active memtable,
// or says what to wait for. It needs the lock.
func (c *Committer) admit(a *attempt, count, size int) (obstacle, error) {
	if err := c.Writable(); err != nil {
		return nothing, err
	}
	if !a.paused && time.Now().Before(c.resumeAt) {
		a.resumeAt = c.resumeAt
		return pause, nil
	}
	if s := c.opts.Share; s != nil && !a.yielded && !a.usesReserve && s.update(c) {
		return sharedMemory, nil
	}
	if c.active != nil && (c.draining || !c.active.Fits(count, size)) {
		if a.tail = c.Pending(); a.tail != nil {
			c.draining = true
			c.nextThrottleAt = 0
			return pendingSync, nil
		}
		c.freezeLocked()
	}
	if !a.usesReserve {
		if c.active != nil {
			c.active.Measure()
		}
		if err := c.cover(int64(size)); err != nil {
			return nothing, err
		}
	}
	if c.active != nil {
		return nothing, nil
	}
	return c.rotate(a, count, size)
}

// rotate starts a new log, and a memtable with room for a batch. It needs the lock.
func (c *Committer) rotate(a *attempt, count, size int) (obstacle, error) {
	if a.abandoned = c.abandoned; a.abandoned != nil && !a.abandoned.Flushed() || !c.memtableFree() && !a.extraMemtable {
		return c.stop(flush), nil
	}
	c.abandoned = nil
	if !c.level0HasRoom() {
		return c.stop(compaction), nil
	}
	a.spares = c.logs.made.Load()
	m := c.logs.take()
	if m == nil {
		return spareLog, nil
	}
	c.stall.Store(nil)
	if c.busy && len(c.parts.Tree.Peek().Mems) > 0 { // and the writes have not paused since
		m.Table = c.parts.Pool.New(count, size)
	} else {
		m.Table = c.parts.Pool.NewSmall(count, size)
	}
	m.After = c.lastSeq
	c.active = m
	c.logEnd = 0
	c.nextThrottleAt = 0 // in case this write is refused, and so does not set it
	c.parts.Tree.Push(m)
	c.idle.watch(m)
	if err := c.log(nil, batch.Start(c.lastSeq)); err != nil {
		c.freezeLocked() // the log must not begin with any other record
		return nothing, err
	}
	return nothing, nil
}

func (c *Committer) memtableFree() bool { return len(c.parts.Tree.Peek().Mems) < c.opts.Memtables }

func (c *Committer) level0HasRoom() bool { return c.level0Runs() < stopRuns }

// level0Runs returns how many runs writers should mind.
func (c *Committer) level0Runs() int {
	if c.parts.Compactor.Stuck() {
		return 0
	}
	return c.parts.Tree.Peek().Keyspaces.Level0Runs
}

// throttle follows a write that took the slow path, and sets when the next one will. It needs the lock.
func (c *Committer) throttle() {
	m := c.active
	m.Measure()
	c.nextThrottleAt = m.Size() + c.stride()
	if c.opts.Share != nil { // of many stores, each must report its growth in time
		c.nextThrottleAt = min(c.nextThrottleAt, m.Size()+m.Size()/8)
		c.opts.Share.update(c)
	}
	if c.reserver.Failure() != nil { // each put has to be checked
		c.nextThrottleAt = 0
	}
	fullness := m.Fullness()
	if fullness >= 0.25 {
		c.logs.prepare()
	}
	if c.parts.Group.Stepped() {
		return
	}
	now := time.Now()
	if pause := c.pacer.pause(now, fullness, !c.memtableFree(), c.level0Runs()); pause > 0 {
		c.resumeAt = now.Add(pause)
		c.nextThrottleAt = 0
	}
}

// stride is how much is written between two writes that take the slow path.
func (c *Committer) stride() int64 { return c.opts.MemtableSize / paceSteps }

// freeze hands m to the flusher, if it is still the active memtable.
func (c *Committer) freeze(m *tree.Memtable) {
	_ = c.freezeWithin(context.Background(), m) // only a context can make it fail
}

func (c *Committer) freezeWithin(ctx context.Context, m *tree.Memtable) error {
	if m.Frozen() {
		return nil
	}
	return work.Detach(ctx, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.active == m {
			c.freezeLocked()
		}
		return nil
	})
}

func (c *Committer) freezeLocked() {
	m := c.active
	if m == nil {
		return
	}
	c.unsynced.Wait()
	// Whatever is not visible now has failed. The flush leaves it out, and its numbers are free.
	c.lastSeq = c.parts.Tree.Visible()
	c.active = nil
	c.draining = false
	if m.Log.Err() != nil {
		c.abandoned, m.Abandoned = m, true
	}
	c.busy = m.Fullness() >= 0.5
	m.Freeze(c.lastSeq)
	c.tail.Store(nil)
	c.idle.stop() // or it would keep the memtable's memory
	c.parts.Flusher.Worker.Kick()
}

// Flush returns when every write before the call is in a table.
func (c *Committer) Flush(ctx context.Context) error {
	mems := c.parts.Tree.Peek().Mems
	if len(mems) == 0 {
		return nil
	}
	return c.flush(ctx, mems[0])
}

func (c *Committer) flush(ctx context.Context, m *tree.Memtable) error {
	if err := c.freezeWithin(ctx, m); err != nil {
		return err
	}
	return c.parts.Flusher.Worker.Await(ctx, m.Flushed)
}
