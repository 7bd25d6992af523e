package commit

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/background"
)

// maxFullDisks is how often a write meets a full disk, and tries to free room, before it fails.
const maxFullDisks = 4

// A keyspace takes at least leastInMemtable bytes of a memtable. However little it has there, its table
// needs roomForTable: blocks of the volume, and its place in a new manifest.
const (
	leastInMemtable = 2 << 10
	roomForTable    = 8 << 10
)

// cover sizes the reserve for the store as it will be after a write of so many bytes, and after
// those that follow before the next takes the slow path.
func (c *Committer) cover(size int64) error {
	t := c.parts.Tree
	if !t.Reserve.Active() {
		return nil
	}
	view := t.Peek()
	spare := size + t.Reserve.Slack()/8 // for its record, and perhaps a new log and manifest
	tables := min(int64(len(view.Keyspaces.All)-1)*int64(len(view.Mems)+1), (view.MemtableBytes()+size)/leastInMemtable)
	return t.Reserve.Cover(tables*roomForTable+view.MemtableBytes()+size+min(c.stride(), t.Reserve.Slack()), view.Keyspaces.Weight, spare)
}

// fitReserve sizes the reserve for the store as it is, as far as the volume allows. It fails unless
// that leaves room for a modest write.
func (c *Committer) fitReserve() error {
	err := c.cover(c.parts.Tree.Reserve.Slack() / 8)
	if err != nil {
		c.parts.Tree.Reserve.Refill()
	}
	return err
}

// ResizeReserve has the reserve fitted to the store, in the background.
func (c *Committer) ResizeReserve() {
	if c.parts.Tree.Reserve.Active() {
		c.reserver.Kick()
	}
}

func hasPut(operations []byte) bool {
	var op base.Entry
	for r := batch.NewReader(operations); r.Next(&op); {
		if op.Kind == base.KindPut || op.Kind == base.KindMerge {
			return true
		}
	}
	return false
}

// makeRoom follows err, an ENOSPC, and returns nil if the write should try again. A write that
// only deletes may use the reserve. Any other has to wait until enough is freed to fill that too.
func (c *Committer) makeRoom(ctx context.Context, puts bool, a *attempt, blocked obstacle, err error) error {
	reserve := c.parts.Tree.Reserve
	a.fullDisks++
	if puts {
		return c.makeRoomForPuts(ctx, a, err)
	}
	if a.fullDisks > maxFullDisks {
		return err
	}
	c.reserver.ReportError(err)
	// Deletions must not use up the room that is needed to act on them.
	if written := c.parts.Counters.UserBytes.Load(); a.usesReserve || written >= c.reclaimAfter.Load() {
		c.reclaimAfter.Store(written + reserve.Slack()/8)
		_ = c.reclaim(ctx) // the next try shows whether it was enough
	}
	reserve.Spend()
	a.usesReserve = true
	a.extraMemtable = a.extraMemtable || blocked == flush
	return context.Cause(ctx)
}

func (c *Committer) makeRoomForPuts(ctx context.Context, a *attempt, err error) error {
	if a.fullDisks <= maxFullDisks && (a.fullDisks == 1 || c.parts.Tree.Reserve.Lending() || c.fitReserve() == nil) {
		if reclaimErr := c.reclaim(ctx); ctx.Err() != nil {
			return reclaimErr
		}
		return nil
	}
	_ = c.fitReserve() // a failed try may have spent it
	c.reserver.ReportError(err)
	return err
}

// reclaim frees what room it can: logs by a flush, the history, and then dead data in tables.
func (c *Committer) reclaim(ctx context.Context) error {
	p := &c.parts
	p.Counters.Stall.Begin()
	defer p.Counters.Stall.End()
	// If an earlier memtable cannot be flushed, freezing the active one would only cost another log.
	var err error
	if mems := p.Tree.Peek().Mems; len(mems) > 1 {
		err = p.Flusher.Worker.Await(ctx, mems[1].Flushed)
	}
	if err == nil {
		err = c.Flush(ctx)
	}
	return errors.Join(err, p.Tree.ShedHistory(), p.Tree.Sweep(ctx), p.Reclaimer.Run(ctx, background.Full), p.Compactor.Worker.Finish(ctx), p.Tree.Sweep(ctx))
}
