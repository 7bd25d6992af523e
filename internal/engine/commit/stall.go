package commit

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
)

// Health tells of a write stall that has lasted this long. Shorter ones are part of heavy writing.
const reportedStall = time.Second

// A stall is a time in which no write can go on.
type stall struct {
	since    time.Time
	timedOut atomic.Bool // a writer has met its deadline in it, so it is reported however short
}

// An obstacle is what a write has to wait for, without the lock, before it tries again.
type obstacle uint8

const (
	nothing obstacle = iota
	pause
	pendingSync
	flush
	compaction
	spareLog
	sharedMemory
)

// An attempt is what a write carries from one try to the next.
type attempt struct {
	resumeAt  time.Time      // for pause
	tail      *Tail          // for pendingSync
	abandoned *tree.Memtable // for flush
	spares    uint64         // for spareLog

	paused        bool
	yielded       bool // it has waited for shared memory
	fullDisks     int  // how often it has met one
	usesReserve   bool // it only deletes, and the disk is full
	extraMemtable bool // and the memtables cannot be flushed for want of room
}

// overcome deals with what kept a write from its place. It returns nil if the write should try again.
func (c *Committer) overcome(ctx context.Context, op *base.Entry, b *batch.Batch, a *attempt, blocked obstacle, err error) error {
	if err == nil {
		err = c.await(ctx, a, blocked)
	}
	switch {
	case errors.Is(err, ErrPrepareAgain):
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		if s := c.stall.Load(); s != nil {
			s.timedOut.Store(true)
		}
	case errors.Is(err, syscall.ENOSPC):
		return c.makeRoom(ctx, hasPut(operations(op, b)), a, blocked, err)
	}
	return c.explain(err)
}

func (c *Committer) await(ctx context.Context, a *attempt, blocked obstacle) error {
	p := &c.parts
	switch blocked {
	case pendingSync:
		if err := c.Await(ctx, a.tail); errors.Is(err, work.ErrDetached) {
			return err
		}
		return nil // a failure is for the writers of the tail
	case spareLog:
		return c.logs.await(ctx, a.spares)
	}
	p.Counters.Stall.Begin()
	defer p.Counters.Stall.End()
	switch blocked {
	case pause:
		a.paused = true
		return work.Sleep(ctx, time.Until(a.resumeAt))
	case sharedMemory:
		a.yielded = true
		return c.flushOldest(ctx)
	case flush:
		abandoned := a.abandoned
		return p.Flusher.Worker.Await(ctx, func() bool { return c.memtableFree() && (abandoned == nil || abandoned.Flushed()) })
	default:
		return p.Compactor.Worker.Await(ctx, c.level0HasRoom)
	}
}

// stop notes that writes have come to a stop, and returns the cause. It needs the lock.
func (c *Committer) stop(cause obstacle) obstacle {
	if c.stall.Load() == nil {
		c.stall.Store(&stall{since: time.Now()})
	}
	return cause
}

// Stalled returns an error while writes are stopped for a flush or a compaction.
func (c *Committer) Stalled() error {
	s := c.stall.Load()
	if s == nil || time.Since(s.since) < reportedStall && !s.timedOut.Load() {
		return nil
	}
	var cause string
	switch {
	case !c.memtableFree():
		cause = "a flush"
	case !c.level0HasRoom():
		cause = "a compaction of level 0"
	default:
		return nil
	}
	return fmt.Errorf("winnow: writes have been stalled for %v, waiting for %s", time.Since(s.since).Round(time.Millisecond), cause)
}
