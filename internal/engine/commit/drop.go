package commit

import (
	"context"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// Drop ends a keyspace. That is a write like any other, with a number and a record in the log,
// except that it is durable before it is visible: the manifest may show it at any time from then on.
func (c *Committer) Drop(ctx context.Context, keyspace uint32, name string) error {
	if err := c.Sync(); err != nil { // most of the work, before writers are held up
		return err
	}
	op := batch.Drop(keyspace, name)
	for a := (attempt{}); ; {
		if err := c.lock(ctx); err != nil {
			return err
		}
		blocked, err := c.drop(&op, &a)
		c.mu.Unlock()
		if err == nil && blocked == nothing {
			return nil
		}
		if err := c.overcome(ctx, &op, nil, &a, blocked, err); err != nil {
			return err
		}
	}
}

// drop needs the lock.
func (c *Committer) drop(op *base.Entry, a *attempt) (obstacle, error) {
	t := c.parts.Tree
	if err := c.checkKeyspaces(op, nil); err != nil {
		return nothing, err
	}
	record := batch.Append(nil, op)
	if blocked, err := c.admit(a, 1, len(record)); blocked != nothing || err != nil {
		return blocked, err
	}
	c.unsynced.Wait()
	for _, m := range t.Peek().OldestFirst() {
		if m.Log == nil || m == c.active {
			continue
		}
		if err := m.Log.Sync(); err != nil && !m.Flushed() {
			return nothing, err
		}
	}
	if err := c.log(nil, record); err != nil {
		return nothing, err
	}
	if err := c.active.Log.SyncTo(c.logEnd); err != nil {
		c.logs.worker.ReportError(err)
		c.freezeLocked()
		return nothing, err
	}
	c.lastSeq++
	t.Drop(op.Keyspace)
	c.publishSynced(c.lastSeq)
	c.idle.noteDeletion() // the memtable and its log may have much of the keyspace
	c.throttle()
	return nothing, nil
}
