package background

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// errNoRoom means that a compaction was not started, since its output might not fit.
var errNoRoom = fmt.Errorf("no room for a compaction: %w", syscall.ENOSPC)

// CompactRange pushes span down to the last level, where it also rewrites the tables numbered
// below before. If the volume has no room for that, it trims each table where it is. Then
// it collects the blob files that may hold what was dropped.
func (c *Compactor) CompactRange(ctx context.Context, keyspace uint32, span base.Range, before uint64) error {
	c.manual.Add(1)
	defer c.Worker.Kick()
	defer c.manual.Add(-1)
	if err := c.compactTables(ctx, keyspace, span, before); err != nil {
		return err
	}
	return c.collectRange(ctx, keyspace, span, c.parts.Tree.NextNumber())
}

func (c *Compactor) compactTables(ctx context.Context, keyspace uint32, span base.Range, before uint64) error {
	err := c.pushDown(ctx, keyspace, span, before)
	if !errors.Is(err, errNoRoom) {
		return err
	}
	for _, run := range slices.Backward(c.current(keyspace).Version.Runs) {
		for _, t := range run.Overlapping(span) {
			if _, err := c.trim(ctx, t, t.Size, nil); err != nil {
				return err
			}
		}
	}
	if err := c.pushDown(ctx, keyspace, span, before); !errors.Is(err, errNoRoom) {
		return err
	}
	return nil
}

func (c *Compactor) pushDown(ctx context.Context, keyspace uint32, span base.Range, before uint64) error {
	for level := range manifest.Levels {
		for rest := span; !rest.Empty(); {
			if ran, err := c.step(ctx, keyspace, "manual", level, &rest, before); err != nil {
				return err
			} else if !ran {
				break
			}
		}
	}
	return nil
}

// CompactLevel0 merges level 0 into the level below, if nothing prevents it.
func (c *Compactor) CompactLevel0(ctx context.Context, keyspace uint32, reason string) error {
	if damageIn(c.current(keyspace).Version.Runs) != nil {
		return nil
	}
	_, err := c.step(ctx, keyspace, reason, 0, new(base.Range), 0)
	if errors.Is(err, errNoRoom) || errors.Is(err, base.ErrCorrupt) { // Health tells of either
		return nil
	}
	return err
}

// step compacts the first part of rest that lies in level, and takes it out of rest.
func (c *Compactor) step(ctx context.Context, keyspace uint32, reason string, level int, rest *base.Range, before uint64) (ran bool, err error) {
	defer c.Worker.Kick()
	if err := c.freeRoom(ctx); err != nil {
		return false, err
	}
	t, err := c.await(ctx, keyspace, func(p *compaction.Picker, s compaction.Situation) (*compaction.Plan, bool) {
		plan, left, wait := p.Manual(s, level, *rest, before)
		if plan != nil && !wait {
			plan.Reason = reason
			*rest = left
		}
		return plan, wait
	})
	if err != nil || t.plan == nil {
		return false, err
	}
	if inputBytes(t.plan) > t.situation.Room {
		c.release(t)
		return false, errNoRoom
	}
	_, err = c.run(ctx, t)
	return true, err
}

func inputBytes(plan *compaction.Plan) (total int64) {
	for _, run := range plan.Inputs {
		total += run.Bytes
	}
	return total
}

// freeRoom waits until the inputs of earlier compactions are removed.
func (c *Compactor) freeRoom(ctx context.Context) error {
	if !c.parts.Tree.Reserve.Active() {
		return nil
	}
	return c.parts.Tree.Sweep(ctx)
}

// trim rewrites table without its dead data, and moves its values out of the collected files. That
// should write so many live bytes. It may use the reserve.
func (c *Compactor) trim(ctx context.Context, table *manifest.Table, live int64, collected manifest.Blobs) ([]*manifest.Table, error) {
	defer c.Worker.Kick()
	defer c.parts.Tree.Reserve.Lend(live + c.parts.Tree.Reserve.Slack()/2)()
	t, err := c.await(ctx, table.KeyspaceID(), func(p *compaction.Picker, s compaction.Situation) (*compaction.Plan, bool) {
		return p.Collect(s, table, collected)
	})
	if err != nil || t.plan == nil {
		return nil, err
	}
	tables, err := c.run(ctx, t)
	if err != nil {
		return nil, err
	}
	return tables, c.freeRoom(ctx)
}

// await claims the plan that pick returns, once no running compaction is in its way. The picker's
// own plans wait meanwhile. A keyspace that has been dropped has no plan.
func (c *Compactor) await(ctx context.Context, keyspace uint32, pick func(*compaction.Picker, compaction.Situation) (plan *compaction.Plan, wait bool)) (task, error) {
	c.addWaiting(+1)
	defer c.Worker.Kick()
	defer c.addWaiting(-1)
	for ctx.Err() == nil {
		changed := c.parts.Group.Changed.Next()
		blocked := false
		t := c.claim(func(t *task) {
			if t.keyspace = t.surveyed.Find(keyspace); t.keyspace == nil {
				return
			}
			t.situation.Version = t.keyspace.Version
			if t.plan, blocked = pick(c.parts.Writer.Picker(t.keyspace), t.situation); blocked {
				t.plan = nil
			}
		})
		if !blocked {
			return t, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return task{}, context.Cause(ctx)
}

// current returns a keyspace for its shape alone. One that has been dropped is empty.
func (c *Compactor) current(keyspace uint32) *manifest.Keyspace {
	return findOrEmpty(c.parts.Tree.Peek().Keyspaces, keyspace)
}

func findOrEmpty(all *manifest.Keyspaces, keyspace uint32) *manifest.Keyspace {
	if k := all.Find(keyspace); k != nil {
		return k
	}
	return &manifest.Keyspace{ID: keyspace, Version: new(manifest.Version)}
}

func (c *Compactor) addWaiting(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting += n
}
