package background

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

// The Compactor asks the picker for plans and runs them, several at a time.
type Compactor struct {
	Worker   *work.Worker
	Verifier *work.Worker // reads tables again that gave an I/O error
	parts    Parts
	changed  func()
	stuck    atomic.Bool
	manual   atomic.Int32 // calls of CompactRange that are under way

	mu      sync.Mutex // guards what follows
	running []*compaction.Plan
	waiting int // callers' compactions that running ones are in the way of
}

// NewCompactor returns a compactor that calls changed after each compaction.
func NewCompactor(p Parts, changed func()) *Compactor {
	c := &Compactor{parts: p, changed: changed}
	c.Worker = p.Group.NewWorker("compacting", min(max(runtime.GOMAXPROCS(0)/2, 2), 4), c.work)
	c.Verifier = p.Group.NewWorker("reading a table again", 1, c.verify)
	return c
}

// Stuck reports whether level 0 is crowded, and damage or a full disk leaves no way to thin it.
// Holding writers back would then gain nothing.
func (c *Compactor) Stuck() bool { return c.stuck.Load() }

// A task is a plan that has been claimed, and what it was made from.
type task struct {
	plan      *compaction.Plan
	situation compaction.Situation
}

// claim calls pick with the present situation, and reserves the plan that it returns.
func (c *Compactor) claim(pick func(compaction.Situation) *compaction.Plan) task {
	tree := c.parts.Tree
	tree.Clock.NowOrLatest()
	free, _ := tree.Reserve.Room()
	c.mu.Lock()
	defer c.mu.Unlock()
	s := compaction.Situation{Running: c.running, MidManual: c.manual.Load() > 0, Room: max(free, 1)}
	s.Version, s.Readers = tree.Survey()
	plan := pick(s)
	if plan == nil {
		tree.ReleaseVersion(s.Version)
	} else {
		c.running = append(slices.Clip(c.running), plan)
	}
	return task{plan, s}
}

func (c *Compactor) release(t task) {
	c.mu.Lock()
	c.running = slices.DeleteFunc(slices.Clone(c.running), func(p *compaction.Plan) bool { return p == t.plan })
	c.mu.Unlock()
	c.parts.Tree.ReleaseVersion(t.situation.Version)
	c.parts.Group.Changed.Broadcast()
}

func (c *Compactor) work() (bool, error) {
	t := c.claim(func(s compaction.Situation) *compaction.Plan {
		if c.waiting > 0 {
			return nil
		}
		plan := c.parts.Writer.Picker.Pick(s)
		c.stuck.Store(plan == nil && len(s.Running) == 0 && len(s.Version.Level(0)) >= crowdedRuns)
		return plan
	})
	if t.plan == nil {
		return false, nil
	}
	if c.Worker.Failure() == nil {
		c.Worker.Kick() // another thread may find work beside this
	}
	_, err := c.run(c.parts.Group.Context(), t)
	return true, c.avoidDamage(t, err)
}

// crowdedRuns is more than level 0 ever has when the picker is content with it.
const crowdedRuns = 8

// run carries out a task, releases it, and returns the tables that it wrote.
func (c *Compactor) run(ctx context.Context, t task) ([]*manifest.Table, error) {
	defer c.release(t)
	p, began := c.parts, time.Now()
	var tables []*manifest.Table
	err := p.Tree.ResolveDoubt()
	if err == nil && !t.plan.Move {
		tables, err = p.Writer.Job.Merge(ctx, t.plan, t.situation.Readers)
	}
	if c.verifyLater(t); err != nil {
		return nil, err
	}
	newest := newestWrite(t.plan.Inputs)
	for _, table := range tables {
		table.NewestWrite = newest
	}
	if err := p.Tree.Commit(t.plan.Edit(tables), manifest.Paths(tables), nil); err != nil {
		return nil, err
	}
	p.Counters.Compactions.Add(1)
	p.Counters.Wrote(tables)
	p.Logger.Debug("compacted", "reason", t.plan.Reason, "from", t.plan.Inputs[0].Level, "to", t.plan.Output.Level,
		"moved", t.plan.Move, "bytes", manifest.Sum(tables).Bytes, "took", time.Since(began))
	c.changed()
	return tables, nil
}

func newestWrite(runs []*manifest.Run) (seq uint64) {
	for _, run := range runs {
		for _, t := range run.Tables {
			seq = max(seq, t.NewestWrite)
		}
	}
	return seq
}
