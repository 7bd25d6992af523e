package compaction

import (
	"cmp"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// Picker plans compactions for one keyspace.
type Picker struct {
	Keyspace     *manifest.Keyspace // nil for a default one that has no operator; its Version is not used
	MemtableSize int64
	Filters      FilterBudget
	// TableLimit, if not 0, is the size at which any table or blob file is cut.
	TableLimit int64
}

// A flush or merge of at most this many entries asks older tables' filters about each tombstone.
const maxAskedEntries = 64 << 10

// Situation is what a plan is made from.
type Situation struct {
	Version *manifest.Version
	Running []*Plan // in any keyspace
	Readers Readers
	// MidManual means that a manual compaction has steps to go, and the tree's shape will not last.
	MidManual bool
	// Room, if not 0, is how many bytes the volume has free for a plan.
	Room int64
}

// planner is the working state of one decision.
type planner struct {
	*Picker
	Situation
	levels
}

func (p *Picker) planner(s Situation) *planner {
	own := Plan{keyspace: p.Keyspace}
	running := s.Running
	s.Running = nil
	for _, plan := range running {
		if s.Room > 0 {
			s.Room = max(s.Room-plan.room(), 1)
		}
		if plan.keyspaceID() == own.keyspaceID() {
			s.Running = append(s.Running, plan)
		}
	}
	return &planner{p, s, p.levels(s.Version)}
}

// Pick returns the most urgent compaction that can run beside those running, or nil.
func (p *Picker) Pick(s Situation) *Plan {
	pl := p.planner(s)
	for _, pick := range [...]func() *Plan{pl.pickMove, pl.pickFull, pl.pickFilter} {
		if plan := pick(); plan != nil && pl.feasible(plan) {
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
	plan.add(run)
	if p.small(run.Bytes) || !apart(run.Tables, p.Version.OlderThan(run.Place)) || plan.conflicts(p.Running) {
		return nil
	}
	return plan
}

func (p *planner) small(size int64) bool { return isSmall(size, p.tableSize(&p.levels)) }

// feasible reports whether the plan's inputs can be read, and its output has room.
func (p *planner) feasible(plan *Plan) bool {
	return plan.Move || !slices.ContainsFunc(plan.Inputs, hasDamage) && (p.Room == 0 || plan.room() <= p.Room)
}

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
			urgency[level] = fullness / max(1, p.fullness(p.below(level)))
			full = append(full, level)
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
		if plan == nil {
			continue
		}
		plan.Reason = "level is full"
		if !plan.conflicts(p.Running) {
			return plan
		}
		p.Running = append(p.Running, plan) // less urgent work must not keep it waiting
	}
	return nil
}

// planLevel0 merges level 0 into the level below. If it is too little to be worth rewriting
// that, or there is no way down, it merges its newest runs into one. It may return nil.
func (p *planner) planLevel0() *Plan {
	top := p.Version.Level(0)
	down := p.planDown(top)
	if size := p.bytes[0]; down != nil && (size >= p.MemtableSize/2 || down.room() < 5*size) {
		return down
	}
	for n := len(top) - 1; n >= 2 && top[n].Bytes > 2*sum(top[:n], runBytes); n-- {
		top = top[:n]
	}
	for ; len(top) >= 2; top = top[:len(top)-1] {
		if plan := p.inPlace(top...); p.feasible(plan) {
			return plan
		}
	}
	return nil
}

// planDown takes runs out of level 0, around any damaged table: that stays where it is, or moves
// unread, and what is newer stops one level above it. It may return nil.
func (p *planner) planDown(top []*manifest.Run) *Plan {
	level := p.below(0)
	for i, run := range slices.Backward(top) {
		if !hasDamage(run) {
			continue
		}
		if i < len(top)-1 {
			top = top[i+1:]
			break
		}
		if level = p.emptyLevel(); level == 0 {
			return nil
		}
		plan := &Plan{Output: manifest.Place{Level: level}, Move: true}
		plan.add(run)
		return plan
	}
	plan := p.into(level, top...)
	if above := p.emptyLevel(); above > 0 && slices.ContainsFunc(plan.Inputs, hasDamage) {
		plan = p.into(above, top...)
	}
	if !p.feasible(plan) {
		return nil
	}
	return plan
}

// emptyLevel returns the deepest level down to which all below level 0 are empty, or 0.
func (p *planner) emptyLevel() (level int) {
	for level < lastLevel && p.bytes[level+1] == 0 {
		level++
	}
	return level
}

// planLevel picks the table that rewrites the least below it for each byte that it moves. It may
// return nil.
func (p *planner) planLevel(run *manifest.Run) (plan *Plan) {
	const maxConflicts = 8
	below := p.below(run.Level)
	tables, cost := slices.Clone(run.Tables), map[*manifest.Table]float64{}
	for _, t := range tables {
		cost[t] = float64(overlapBytes(p.Version.Level(below), t.Bounds)) / float64(t.Size+t.Reclaimable)
	}
	slices.SortStableFunc(tables, func(a, b *manifest.Table) int { return cmp.Compare(cost[a], cost[b]) })
	conflicts := 0
	for _, t := range tables {
		next := p.into(below, part(run, t))
		if cost[t] == 0 && (!p.small(t.Size) || isDamaged(t)) {
			next.Inputs, next.Move = next.Inputs[:1], true
		}
		if !p.feasible(next) {
			continue
		}
		plan = next
		if conflicts++; conflicts == maxConflicts || !plan.conflicts(p.Running) {
			break
		}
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
	joins := func(t *manifest.Table) bool { return p.small(t.Size) && !isDamaged(t) }
	if from > 0 && joins(run.Tables[from-1]) {
		from--
	}
	if to < len(run.Tables) && joins(run.Tables[to]) {
		to++
	}
	return run.Tables[from:to]
}

// complete fills in what a job needs to know.
func (p *planner) complete(plan *Plan) *Plan {
	plan.keyspace = p.Keyspace
	plan.older = p.Version.OlderThan(plan.Output)
	if n := len(plan.Inputs); n > 0 && plan.Output.Level == 0 {
		plan.older = p.Version.OlderThan(plan.Inputs[n-1].Place)
	}
	plan.askOlder = sum(plan.Inputs, runEntries) <= maxAskedEntries
	plan.tableSize = p.tableSize(&p.levels)
	plan.tableKeys = p.tableKeys()
	plan.writeSize = p.writeSize()
	plan.tombstones = p.tableTombstones()
	plan.blobFileSize = p.blobFileSize(p.Version)
	if len(plan.Inputs) > 1 {
		plan.collected = p.smallBlobFiles(plan)
	}
	if plan.filter.BitsPerKey == 0 && !plan.Move {
		plan.filter = p.filterFor(plan, sum(plan.Inputs, runEntries))
	}
	return plan
}

// Flush returns the plan for a memtable of so many keys within bounds, whose last
// sequence number is order. It makes one table, unless TableLimit or many range tombstones cut it.
func (p *Picker) Flush(v *manifest.Version, bounds base.Range, keys int, order uint64) *Plan {
	pl := p.planner(Situation{Version: v})
	plan := &Plan{Reason: "flush", Output: manifest.Place{Order: order}, bounds: bounds}
	if overlapBytes(v.Runs, bounds) == 0 {
		plan.filter = pl.lastLevelFilter() // it will move there as it is
	} else {
		plan.filter = pl.filterFor(plan, int64(keys))
	}
	pl.complete(plan)
	plan.askOlder = keys <= maxAskedEntries
	plan.writeSize = 0 // huge pages are slow to come by, and writers may be waiting
	plan.tableSize, plan.tableKeys = cmp.Or(p.TableLimit, math.MaxInt64), math.MaxInt64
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
		if level < lastLevel && plan.Output.Level == lastLevel { // its filters are for the tree after the last step
			all := pl.into(lastLevel, part(runs[0], runs[0].Overlapping(span)...))
			plan.filter = pl.filterFor(all, sum(all.Inputs, runEntries))
		}
	}
	plan.Reason, plan.manual = "manual", true
	return pl.complete(plan), rest, plan.conflicts(pl.Running)
}
