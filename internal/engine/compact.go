package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// The compactor asks the picker for plans and runs them, several at a time.
type compactor struct {
	*worker
	tree *tree
	// awaitsSnapshot is set if the release of the oldest snapshot could give it work.
	awaitsSnapshot atomic.Bool

	mu      sync.Mutex // guards what follows, and is held while a plan is made
	running []*compaction.Plan
	waiting int // manual compactions that running ones are in the way of
}

func newCompactor(t *tree) *compactor {
	c := &compactor{tree: t}
	c.worker = newWorker(t.env, "compacting", min(max(runtime.GOMAXPROCS(0)/2, 2), 4), c.work)
	return c
}

// A task is a plan that has been claimed, and what it was made from.
type task struct {
	*compaction.Plan
	compaction.Situation
}

// claim calls pick with the present situation, and reserves the plan that it returns.
func (c *compactor) claim(pick func(compaction.Situation) *compaction.Plan) task {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Set before the survey, and under the lock that sleep clears it under, so that no
	// release goes unnoticed.
	c.awaitsSnapshot.Store(true)
	t := task{Situation: compaction.Situation{Running: c.running}}
	t.Version, t.Readers = c.tree.survey()
	if t.Plan = pick(t.Situation); t.Plan == nil {
		c.tree.releaseVersion(t.Version)
	} else {
		c.running = append(slices.Clip(c.running), t.Plan)
	}
	return t
}

func (c *compactor) work() (bool, error) {
	t := c.claim(func(s compaction.Situation) *compaction.Plan {
		if c.waiting > 0 {
			return nil
		}
		plan := c.env.picker.Pick(s)
		if plan == nil {
			c.sleep(s)
		}
		return plan
	})
	if t.Plan == nil {
		return false, nil
	}
	if c.failure() == nil {
		c.kick() // another thread may find work beside this
	}
	return true, c.run(c.env.life.ctx, t)
}

// sleep arranges to be woken when expiry or the end of a snapshot frees space.
func (c *compactor) sleep(s compaction.Situation) {
	now := c.env.clock.latest.Load()
	at, snapshot := c.env.picker.Pending(s, now)
	c.awaitsSnapshot.Store(snapshot)
	if at == base.Never {
		return
	}
	longest := time.Hour
	if c.env.Now != nil { // a caller's clock may jump at any moment
		longest = c.env.IdleDelay
	}
	c.kickIn(time.Duration(min(uint64(at-now), uint64(longest.Milliseconds()))+1) * time.Millisecond)
}

func (c *compactor) run(ctx context.Context, t task) error {
	defer func() {
		c.mu.Lock()
		c.running = slices.DeleteFunc(slices.Clone(c.running), func(p *compaction.Plan) bool { return p == t.Plan })
		c.mu.Unlock()
		c.tree.releaseVersion(t.Version)
		c.env.life.changed.broadcast()
	}()
	began := time.Now()
	var tables []*manifest.Table
	err := c.tree.resolveDoubt()
	if err == nil && !t.Move {
		tables, err = c.env.job.Merge(ctx, t.Plan, t.Readers)
	}
	if err == nil {
		err = c.tree.commit(t.Edit(tables), paths(tables), nil)
	}
	if err != nil {
		return err
	}
	c.env.stats.compactions.Add(1)
	c.env.stats.wrote(tables)
	c.env.Logger.Debug("compacted", "reason", t.Reason, "from", t.Inputs[0].Level, "to", t.Output.Level,
		"moved", t.Move, "bytes", manifest.Sum(tables).Bytes, "took", time.Since(began))
	return nil
}

// compactRange pushes span down to the last level, where it also rewrites the tables
// numbered below before.
func (c *compactor) compactRange(ctx context.Context, span base.Range, before uint64) error {
	defer c.kick()
	for level := range manifest.Levels {
		for rest := span; !rest.Empty(); {
			t, err := c.claimManual(ctx, level, &rest, before)
			if err != nil {
				return err
			}
			if t.Plan == nil {
				break
			}
			if err := c.run(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// claimManual waits until the next step of a manual compaction can run, and takes it out of rest.
func (c *compactor) claimManual(ctx context.Context, level int, rest *base.Range, before uint64) (task, error) {
	c.addWaiting(+1)
	defer c.kick()
	defer c.addWaiting(-1)
	for ctx.Err() == nil {
		changed, blocked := c.env.life.changed.next(), false
		t := c.claim(func(s compaction.Situation) *compaction.Plan {
			plan, left, wait := c.env.picker.Manual(s, level, *rest, before)
			if blocked = wait; blocked {
				return nil
			}
			*rest = left
			return plan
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

func (c *compactor) addWaiting(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting += n
}
