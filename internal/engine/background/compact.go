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
	changed  func(keyspace uint32)
	stuck    atomic.Bool
	manual   atomic.Int32 // calls of CompactRange that are under way

	mu      sync.Mutex // guards what follows
	running []*compaction.Plan
	waiting int // callers' compactions that running ones are in the way of
	turn    int // the index of the keyspace that is looked at first
	// content has each keyspace as it last was when the picker, with nothing in its way, had no plan.
	content map[uint32]*manifest.Keyspace
}

// NewCompactor returns a compactor that calls changed after each compaction.
func NewCompactor(p Parts, changed func(keyspace uint32)) *Compactor {
	c := &Compactor{parts: p, changed: changed, content: map[uint32]*manifest.Keyspace{}}
	c.Worker = p.Group.NewWorker("compacting", min(max(runtime.GOMAXPROCS(0)/2, 2), 4), c.work)
	c.Verifier = p.Group.NewWorker("reading a table again", 1, c.verify)
	return c
}

// Stuck reports whether level 0 is crowded, and damage or a full disk leaves no way to thin it.
// Holding writers back would then gain nothing.
func (c *Compactor) Stuck() bool { return c.stuck.Load() }

// AfterFlush has the compactor look for work. In a burst of writes, which fills a quarter of a memtable
// during a flush, that waits for a moment unless level 0 is crowded. The writers keep the cores meanwhile,
// and one merge does for the runs that would have had two. Small memtables make no bursts, since
// they would crowd level 0 within that moment.
func (c *Compactor) AfterFlush() {
	const burstDelay = time.Second
	p, v := c.parts, c.parts.Tree.Peek()
	burst := v.MemtableBytes() >= max(p.Writer.MemtableSize/4, p.PartSize)
	if burst && v.Keyspaces.Level0Runs < crowdedRuns && !p.Group.Stepped() {
		c.Worker.KickIn(burstDelay)
		return
	}
	c.Worker.Kick()
}

// A task is a plan that has been claimed, and what it was made from.
type task struct {
	plan      *compaction.Plan
	keyspace  *manifest.Keyspace
	situation compaction.Situation
	surveyed  *manifest.Keyspaces
}

// claim has pick choose a keyspace and its plan, given the rest of the present situation, and
// reserves that plan.
func (c *Compactor) claim(pick func(*task)) task {
	tree := c.parts.Tree
	tree.Clock.NowOrLatest()
	free, _ := tree.Reserve.Room()
	c.mu.Lock()
	defer c.mu.Unlock()
	t := task{situation: compaction.Situation{Running: c.running, MidManual: c.manual.Load() > 0, Room: max(free, 1)}}
	t.surveyed, t.situation.Readers = tree.Survey()
	if pick(&t); t.plan == nil {
		tree.EndSurvey(t.surveyed)
	} else {
		c.running = append(slices.Clip(c.running), t.plan)
	}
	return t
}

// pickAny gives the keyspaces turns, but first sees to those that may hold writers back. It needs mu.
func (c *Compactor) pickAny(t *task) {
	if c.waiting > 0 {
		return
	}
	all := t.surveyed.All
	crowded := t.surveyed.Level0Runs >= crowdedRuns
	if len(c.content) > len(all) { // it has some that were dropped
		clear(c.content)
	}
	for i := 0; i < len(all) && t.plan == nil && crowded; i++ {
		if len(all[i].Version.Level(0)) >= crowdedRuns {
			c.pickIn(t, all[i])
		}
	}
	for i := 0; i < len(all) && t.plan == nil; i++ {
		c.turn = (c.turn + 1) % len(all)
		c.pickIn(t, all[c.turn])
	}
	c.stuck.Store(t.plan == nil && len(c.running) == 0 && crowded)
}

// pickIn needs mu.
func (c *Compactor) pickIn(t *task, k *manifest.Keyspace) {
	if len(k.Version.Runs) == 0 || c.content[k.ID] == k {
		return
	}
	s := &t.situation
	t.keyspace, s.Version = k, k.Version
	t.plan = c.parts.Writer.Picker(k).Pick(*s)
	delete(c.content, k.ID)
	if t.plan == nil && len(s.Running) == 0 && !s.MidManual && s.Room > t.surveyed.Weight && Damage(k.Version.Files()) == nil {
		c.content[k.ID] = k
	}
}

func (c *Compactor) release(t task) {
	c.mu.Lock()
	c.running = slices.DeleteFunc(slices.Clone(c.running), func(p *compaction.Plan) bool { return p == t.plan })
	c.mu.Unlock()
	c.parts.Tree.EndSurvey(t.surveyed)
	c.parts.Group.Changed.Broadcast()
}

func (c *Compactor) work() (bool, error) {
	t := c.claim(c.pickAny)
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
		tables, err = c.merge(ctx, t)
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
	p.Logger.Debug("compacted", "keyspace", t.keyspace.Name, "reason", t.plan.Reason, "from", t.plan.Inputs[0].Level, "to", t.plan.Output.Level,
		"moved", t.plan.Move, "bytes", manifest.Sum(tables).Bytes, "took", time.Since(began))
	c.changed(t.keyspace.ID)
	return tables, nil
}

func (c *Compactor) merge(ctx context.Context, t task) ([]*manifest.Table, error) {
	release, err := c.parts.CompactionSlots.Take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	job := c.parts.Writer.Job(t.keyspace)
	// Each part ends in a short table, so they are longer than a flush's, and one table is never cut.
	if len(t.situation.Running) == 0 && len(t.plan.Inputs)+len(t.plan.Inputs[0].Tables) > 2 {
		spread := c.parts.spreadOf(inputBytes(t.plan)/4, t.situation.MidManual)
		job.Parts, job.Threads = spread.parts, spread.threads()
	}
	return job.Merge(ctx, t.plan, t.situation.Readers)
}

func newestWrite(runs []*manifest.Run) (seq uint64) {
	for _, run := range runs {
		for _, t := range run.Tables {
			seq = max(seq, t.NewestWrite)
		}
	}
	return seq
}
