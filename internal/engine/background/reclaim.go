package background

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

// Effort says how little dead data makes a table worth trimming: one part in so many.
type Effort int64

// The efforts. A trim writes Effort - 1 bytes, at most, for each that it frees.
const (
	Busy Effort = 2  // beside writers, whose own compactions will come to most dead data
	Idle Effort = 10 // nothing else will come to it
	Full Effort = 32 // writes are being refused
)

// worth returns how much of t must be dead for a trim. Dropping a reference costs little, and
// makes garbage, which has an allowance of its own.
func (e Effort) worth(t *manifest.Table) int64 { return (t.Size + t.BlobBytes/4) / int64(e) }

// quietShare is the part of a memtable that may be written in an idle delay, for the store to count as idle.
const quietShare = 64

// The Reclaimer frees the space of data that was deleted, overwritten or has expired.
//
// It works from the side of the table that holds the data. When enough newer writes overlap a
// table, it samples the table for what they really hide, and trims it if that is enough. What trims and
// merges leave in blob files is garbage, which it collects once the store has too much.
type Reclaimer struct {
	Worker    *work.Worker
	parts     Parts
	compactor *Compactor
	idleDelay time.Duration
	ownClock  bool

	effort   atomic.Int64 // the most that has been asked for since the last pass
	released atomic.Bool  // a snapshot that may have held data has closed

	// Only the worker uses these.
	findings  map[*manifest.Table]finding
	lookedAt  time.Time
	userBytes int64 // as of lookedAt
}

// A finding is what the last sample of a table showed, or that a trim has just written it.
type finding struct {
	through uint64 // the newest write that it took into account
	expired int64  // the time by which expired entries have been left out; the least for a sample
	dead    int64
	held    bool // more will be dead when a snapshot closes
}

// NewReclaimer returns a reclaimer. If ownClock is set, the store's time may jump at any moment.
func NewReclaimer(p Parts, c *Compactor, idleDelay time.Duration, ownClock bool) *Reclaimer {
	r := &Reclaimer{parts: p, compactor: c, idleDelay: idleDelay, ownClock: ownClock, findings: map[*manifest.Table]finding{}, lookedAt: time.Now()}
	r.Worker = p.Group.NewWorker("freeing space", 1, r.work)
	p.Tree.OnRelease(func() {
		r.released.Store(true)
		r.LookLater()
	})
	return r
}

// LookLater has the store looked at once it may be idle.
func (r *Reclaimer) LookLater() { r.Worker.KickIn(r.idleDelay) }

// Added tells of new tables on top of the tree.
func (r *Reclaimer) Added(tables []*manifest.Table) {
	if slices.ContainsFunc(tables, deletes) {
		r.ask(Busy)
		r.Worker.Kick()
	}
	r.LookLater()
}

// Compacted tells of a compaction in a keyspace.
func (r *Reclaimer) Compacted(keyspace uint32) {
	if compaction.ExcessGarbage(r.compactor.current(keyspace).Version, int64(Busy)) > 0 {
		r.ask(Busy)
		r.Worker.Kick()
	}
	r.LookLater()
}

func deletes(t *manifest.Table) bool { return t.Deletions+t.RangeDeletions > 0 }

// Run returns when all that is worth the effort has been freed.
func (r *Reclaimer) Run(ctx context.Context, effort Effort) error {
	r.ask(effort)
	return r.Worker.Finish(ctx)
}

func (r *Reclaimer) ask(effort Effort) {
	for was := r.effort.Load(); was < int64(effort) && !r.effort.CompareAndSwap(was, int64(effort)); {
		was = r.effort.Load()
	}
}

func (r *Reclaimer) work() (bool, error) {
	effort := Effort(r.effort.Swap(0))
	if effort < Idle && r.idle(effort == 0) {
		effort = Idle
	}
	effort = max(effort, Busy)
	trimmed, err := r.pass(r.parts.Group.Context(), effort)
	if trimmed || err != nil {
		r.ask(effort)
	}
	if effort == Busy {
		r.LookLater()
	}
	return trimmed, err
}

// idle reports whether little was written over the last idle delay. A stepped store has no time,
// and is idle when its alarm has rung.
func (r *Reclaimer) idle(rung bool) bool {
	if r.parts.Group.Stepped() {
		return rung
	}
	if time.Since(r.lookedAt) < r.idleDelay {
		return false
	}
	before := r.userBytes
	r.lookedAt = time.Now()
	r.userBytes = r.parts.Counters.UserBytes.Load()
	return r.userBytes-before <= r.parts.Writer.MemtableSize/quietShare
}

// pass goes from the oldest table to the newest, since a tombstone is needed until what it hides is gone.
func (r *Reclaimer) pass(ctx context.Context, effort Effort) (trimmed bool, err error) {
	for _, c := range r.candidates(effort) {
		if ctx.Err() != nil {
			return trimmed, context.Cause(ctx)
		}
		did, err := r.consider(ctx, c, effort)
		if err != nil && c.table.Damage() == nil { // Health tells of damage, and the rest can go on
			return trimmed, err
		}
		trimmed = trimmed || did
	}
	for _, k := range r.parts.Tree.Peek().Keyspaces.All {
		collected, err := r.compactor.collectGarbage(ctx, k.ID, effort)
		if trimmed = trimmed || collected; err != nil {
			return trimmed, err
		}
	}
	return trimmed, nil
}

type candidate struct {
	table  *manifest.Table
	sample bool // its finding is out of date
	stale  bool // much of it has expired
}

// candidates returns the tables that may be worth the effort. It also sets the alarm for the next expiry.
func (r *Reclaimer) candidates(effort Effort) (all []candidate) {
	tree := r.parts.Tree
	now := tree.Clock.NowOrLatest()
	released := r.released.Swap(false)
	keyspaces, readers := tree.Survey()
	defer tree.EndSurvey(keyspaces)
	known := r.findings
	r.findings = make(map[*manifest.Table]finding, len(known))
	for _, t := range keyspaces.Tables() {
		if f, sampled := known[t]; sampled && (!released || !f.held) {
			r.findings[t] = f
		}
	}
	for _, k := range keyspaces.All {
		r.awaitExpiry(k, readers, now)
		all = append(all, r.candidatesIn(k.Version, effort, now)...)
	}
	return all
}

func (r *Reclaimer) candidatesIn(version *manifest.Version, effort Effort, now int64) (all []candidate) {
	for i, run := range slices.Backward(version.Runs) {
		for _, t := range run.Tables {
			f, sampled := r.findings[t]
			suspect := exposure(t, version.Runs[:i], f.through, effort)
			if !sampled {
				suspect += ownGarbage(t)
			}
			worth := effort.worth(t)
			c := candidate{table: t, stale: t.StaleAt <= now && (!sampled || t.StaleAt > f.expired)}
			if c.sample = c.stale || suspect > worth/4 && f.dead+suspect > worth; c.sample || f.dead > worth {
				all = append(all, c)
			}
		}
	}
	return all
}

func (r *Reclaimer) awaitExpiry(k *manifest.Keyspace, readers compaction.Readers, now int64) {
	at, _ := r.parts.Writer.Picker(k).Pending(compaction.Situation{Version: k.Version, Readers: readers}, now)
	if at == base.Never {
		return
	}
	longest := time.Hour
	if r.ownClock {
		longest = r.idleDelay
	}
	r.Worker.KickIn(time.Duration(min(uint64(at-now), uint64(longest.Milliseconds()))+1) * time.Millisecond)
}

// consider trims a table if enough of it is dead, and there is room for the rest.
func (r *Reclaimer) consider(ctx context.Context, c candidate, effort Effort) (trimmed bool, err error) {
	t := c.table
	if c.sample {
		if err := r.sample(t); err != nil {
			return false, err
		}
	}
	if c.stale && effort >= Idle { // no later event would call for another look
		effort = Full
	}
	dead := r.findings[t].dead
	free, reserved := r.parts.Tree.Reserve.Room()
	live := min(t.Size, t.Weight()-dead)
	if dead <= effort.worth(t) || live > free+reserved {
		return false, nil
	}
	// A sample may promise more than a trim frees. Its output is left alone until something changes.
	keyspaces, readers := r.parts.Tree.Survey()
	version := findOrEmpty(keyspaces, t.KeyspaceID()).Version
	clean := finding{through: newestWrite(version.Runs), expired: r.parts.Tree.Clock.Latest(), held: len(readers.Snapshots) > 0}
	r.parts.Tree.EndSurvey(keyspaces)
	delete(r.findings, t)
	outputs, err := r.compactor.trim(ctx, t, live, nil)
	for _, output := range outputs {
		r.findings[output] = clean
	}
	if err != nil {
		return false, err
	}
	// Their tombstones may now hide nothing.
	maps.DeleteFunc(r.findings, func(other *manifest.Table, _ finding) bool {
		return deletes(other) && other.Keyspace == t.Keyspace && other.NewestWrite > t.NewestWrite && other.Bounds.Overlaps(t.Bounds)
	})
	return true, nil
}

// sample renews the finding of t.
func (r *Reclaimer) sample(t *manifest.Table) error {
	tree := r.parts.Tree
	delete(r.findings, t)
	keyspaces, readers := tree.Survey()
	defer tree.EndSurvey(keyspaces)
	k := findOrEmpty(keyspaces, t.KeyspaceID())
	plan, _ := r.parts.Writer.Picker(k).Trim(compaction.Situation{Version: k.Version}, t)
	if plan == nil {
		return nil
	}
	dead, err := plan.Sample(readers)
	unheld := dead
	if len(readers.Snapshots) > 0 {
		var unheldErr error
		unheld, unheldErr = plan.Sample(compaction.Readers{Time: tree.Clock.Latest()})
		err = errors.Join(err, unheldErr)
	}
	if err == nil {
		r.findings[t] = finding{through: newestWrite(k.Version.Runs), expired: math.MinInt64, dead: dead, held: unheld > dead}
	}
	return err
}
