package compaction

import (
	"cmp"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// Picker plans compactions for one store.
type Picker struct {
	MemtableSize int64
	Filters      FilterBudget
}

// Situation is what a plan is made from.
type Situation struct {
	Version *manifest.Version
	Running []*Plan
	Readers Readers
}

// Readers says which old entries may still be read.
type Readers struct {
	Snapshots []uint64 // their sequence numbers, ascending
	Time      int64    // the earliest that any read, now or later, takes for the present
}

func (r Readers) oldest() uint64 {
	if len(r.Snapshots) == 0 {
		return base.MaxSeq
	}
	return r.Snapshots[0]
}

// planner is the working state of one decision.
type planner struct {
	*Picker
	Situation
	levels
}

func (p *Picker) planner(s Situation) *planner {
	s.Running = slices.Clip(s.Running)
	return &planner{p, s, p.levels(s.Version)}
}

// Pick returns the most urgent compaction that can run beside those running, or nil.
func (p *Picker) Pick(s Situation) *Plan {
	pl := p.planner(s)
	for _, pick := range [...]func() *Plan{pl.pickMove, pl.pickFull, pl.pickGarbage, pl.pickFilter} {
		if plan := pick(); plan != nil {
			return pl.complete(plan)
		}
	}
	return nil
}

// pickMove sends the oldest run of level 0 straight to the last, if nothing is in its way.
func (p *planner) pickMove() *Plan {
	top := p.Version.Level(0)
	if len(top) == 0 {
		return nil
	}
	run := top[len(top)-1]
	plan := &Plan{Reason: "no overlap", Output: manifest.Place{Level: lastLevel}, Move: true}
	if plan.add(run); p.small(run.Bytes) || !apart(run.Tables, p.Version.OlderThan(run.Place)) || plan.conflicts(p.Running) {
		return nil
	}
	return plan
}

// A small table is never moved, and joins any compaction next to it, so that many
// small flushes do not leave many files.
func (p *planner) small(size int64) bool { return size < p.tableSize(&p.levels)/8 }

// pickFull compacts the level that is furthest over its target.
func (p *planner) pickFull() *Plan {
	var urgency [manifest.Levels]float64
	var full []int
	for level := range lastLevel {
		fullness := p.fullness(level)
		if level == 0 {
			fullness = p.level0Fullness(&p.levels, len(p.Version.Level(0)))
		}
		if fullness >= 1 {
			// Adding to a level that is itself too full would be work done twice.
			urgency[level], full = fullness/max(1, p.fullness(p.below(level))), append(full, level)
		}
	}
	slices.SortStableFunc(full, func(a, b int) int { return cmp.Compare(urgency[b], urgency[a]) })
	for _, level := range full {
		var plan *Plan
		if level == 0 {
			plan = p.planLevel0()
		} else {
			plan = p.planLevel(p.Version.Level(level)[0])
		}
		if plan.Reason = "level is full"; !plan.conflicts(p.Running) {
			return plan
		}
		p.Running = append(p.Running, plan) // less urgent work must not keep it waiting
	}
	return nil
}

// planLevel0 merges level 0 into the level below or, if it is too little to be worth
// rewriting that, merges its newest runs into one.
func (p *planner) planLevel0() *Plan {
	top := p.Version.Level(0)
	plan := p.into(p.below(0), top...)
	if size := p.bytes[0]; size >= p.MemtableSize/2 || sum(plan.Inputs, runBytes) < 5*size {
		return plan
	}
	for n := len(top) - 1; n >= 2 && top[n].Bytes > 2*sum(top[:n], runBytes); n-- {
		top = top[:n]
	}
	return p.inPlace(top...)
}

// planLevel picks the table that rewrites the least below it for each byte that it moves.
func (p *planner) planLevel(run *manifest.Run) *Plan {
	below := p.below(run.Level)
	tables, cost := slices.Clone(run.Tables), map[*manifest.Table]float64{}
	for _, t := range tables {
		cost[t] = float64(overlapBytes(p.Version.Level(below), t.Bounds)) / float64(t.Size+t.Reclaimable)
	}
	slices.SortStableFunc(tables, func(a, b *manifest.Table) int { return cmp.Compare(cost[a], cost[b]) })
	var plan *Plan
	for _, t := range tables[:min(len(tables), 8)] {
		if plan = p.into(below, part(run, t)); !plan.conflicts(p.Running) {
			break
		}
	}
	if t := plan.Inputs[0].Tables[0]; cost[t] == 0 && !p.small(t.Size) {
		plan.Inputs, plan.Move = plan.Inputs[:1], true
	}
	return plan
}

func part(run *manifest.Run, tables ...*manifest.Table) *manifest.Run {
	return manifest.NewRun(run.Place, tables)
}

// into returns the plan that merges runs with what they overlap in level.
func (p *planner) into(level int, runs ...*manifest.Run) *Plan {
	plan := &Plan{Output: manifest.Place{Level: level}}
	for _, run := range runs {
		plan.add(run)
	}
	for _, run := range p.Version.Level(level) {
		if tables := p.withSmallNeighbours(run, plan.bounds); len(tables) > 0 {
			plan.add(part(run, tables...))
		}
	}
	return plan
}

// inPlace returns the plan that rewrites neighbouring runs, or part of one, where they are.
func (p *planner) inPlace(runs ...*manifest.Run) *Plan {
	plan := &Plan{Output: runs[0].Place}
	for _, run := range runs {
		plan.add(run)
	}
	return plan
}

func (p *planner) withSmallNeighbours(run *manifest.Run, span base.Range) []*manifest.Table {
	from := len(run.Tables) - len(run.Overlapping(base.Range{Start: span.Start}))
	to := from + len(run.Overlapping(span))
	if from > 0 && p.small(run.Tables[from-1].Size) {
		from--
	}
	if to < len(run.Tables) && p.small(run.Tables[to].Size) {
		to++
	}
	return run.Tables[from:to]
}

// complete fills in what a job needs to know.
func (p *planner) complete(plan *Plan) *Plan {
	plan.older = p.Version.OlderThan(plan.Output)
	if n := len(plan.Inputs); n > 0 && plan.Output.Level == 0 {
		plan.older = p.Version.OlderThan(plan.Inputs[n-1].Place)
	}
	// A table's hashes are held in memory while it is written.
	plan.tableSize, plan.tableKeys = p.tableSize(&p.levels), max(p.MemtableSize/64, 1<<16)
	plan.budget = p.Filters.thousandths()
	if plan.bitsPerKey == 0 && !plan.Move {
		plan.bitsPerKey = p.bitsFor(plan, sum(plan.Inputs, runEntries))
	}
	return plan
}

// Flush returns the plan for a memtable of so many keys within bounds, whose last
// sequence number is order. It makes one table.
func (p *Picker) Flush(v *manifest.Version, bounds base.Range, keys int, order uint64) *Plan {
	pl := p.planner(Situation{Version: v})
	plan := &Plan{Reason: "flush", Output: manifest.Place{Order: order}, bounds: bounds}
	if overlapBytes(v.Runs, bounds) == 0 {
		plan.bitsPerKey = pl.lastLevelBits() // it will move there as it is
	} else {
		plan.bitsPerKey = pl.bitsFor(plan, int64(keys))
	}
	pl.complete(plan)
	plan.tableSize, plan.tableKeys = math.MaxInt64, math.MaxInt64
	return plan
}

// Load returns the plan for a bulk load, whose tables are made with the last level's
// bits and given their place later.
func (p *Picker) Load(v *manifest.Version, inputs ...*manifest.Run) *Plan {
	pl := p.planner(Situation{Version: v})
	plan := pl.complete(&Plan{Reason: "bulk load", Inputs: inputs, bitsPerKey: pl.lastLevelBits()})
	plan.older = nil
	return plan
}

// Manual returns the next step in compacting the part of span that lies in level: down
// to the next level or, on the last, in place for tables numbered below before.
// It returns the part of span that is left after it, and a nil plan if there is nothing
// to do. If wait is set, a running compaction is in the way.
func (p *Picker) Manual(s Situation, level int, span base.Range, before uint64) (plan *Plan, rest base.Range, wait bool) {
	const maxTables = 8 // bounds the extra disk space
	pl, runs := p.planner(s), s.Version.Level(level)
	if overlapBytes(runs, span) == 0 {
		return nil, rest, false
	}
	rest.End = []byte{}
	if level == 0 {
		plan = pl.into(pl.below(0), runs...)
	} else {
		tables := runs[0].Overlapping(span)
		for level == lastLevel && len(tables) > 0 && tables[0].Number >= before {
			tables = tables[1:]
		}
		if len(tables) == 0 {
			return nil, rest, false
		}
		if len(tables) > maxTables {
			tables, rest = tables[:maxTables], base.Range{Start: tables[maxTables].Bounds.Start, End: span.End}
		}
		if plan = pl.inPlace(part(runs[0], tables...)); level < lastLevel {
			plan = pl.into(pl.below(level), plan.Inputs...)
		}
	}
	plan.Reason = "manual"
	return pl.complete(plan), rest, plan.conflicts(s.Running)
}
