package compaction

import (
	"math"
	"slices"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// FilterBudget says how much memory the filters get. The zero value means no filters.
type FilterBudget struct {
	BitsPerKey  float64 // the average over the store
	WastedReads float64 // instead of BitsPerKey: the sum of the runs' false-positive rates
	Uniform     bool
	Dense       bool // the last level has Ribbon filters, which need format 2
}

// An absent key meets one filter in each run, so the reads that it wastes are the sum of
// their rates, whatever the runs' sizes. A bit per key is cheap in a small run and dear
// in a large one. The sum is therefore least when a further bit buys the same in every
// run, which makes each run's rate roughly proportional to its size (Dayan, Athanassoulis
// and Idreos, "Monkey", SIGMOD 2017).
//
// A table keeps its filter while the tree changes around it. So each new one is sized for
// the tree as it will soon be (bitsFor), and tables are rewritten only when that guess
// turns out so wrong that the tree is outside these bounds (pickFilter).
const (
	minBits = 1.0
	maxBits = 40.0

	maxOverspend = 1.05 // of BitsPerKey

	// Level 0 may take the average this far above BitsPerKey. A lone last level has nearly
	// all of the budget, and the runs that then arrive above it live on this margin.
	level0Spend = 1.04
	// The share of WastedReads that is planned for. The rest absorbs changes of shape.
	plannedWaste = 0.85
)

// A tolerance is how far a tree may be from the best use of BitsPerKey.
type tolerance struct {
	overwaste float64 // the most waste, as a multiple of the least
	sacrifice float64 // how many bits a run may go without, for the sake of runs that do not exist yet
}

// A dense filter's rate falls faster with its bits, so the best spread moves further as the tree
// changes. To follow it as closely would take a quarter of all that is written.
func (b FilterBudget) tolerance() tolerance {
	if b.Dense {
		return tolerance{overwaste: 1.9, sacrifice: 0.75}
	}
	return tolerance{overwaste: 1.22, sacrifice: 0.35}
}

// A demand is a run's claim on the budget.
type demand struct {
	keys      float64
	denseKeys float64 // in each of its tables if those are to have dense filters, and otherwise 0
}

func (p *planner) demand(level int, keys float64) demand {
	if !p.denseAt(level) {
		return demand{keys: keys}
	}
	tableKeys := float64(p.tableKeys())
	if p.total > 0 {
		tableKeys = min(tableKeys, float64(p.tableSize(&p.levels))*float64(sum(p.Version.Runs, runEntries))/float64(p.total))
	}
	return demand{keys, min(keys, tableKeys)}
}

func (p *Picker) denseAt(level int) bool { return p.Filters.Dense && level == lastLevel }

func (d demand) rate(bits float64) float64 {
	return sstable.FilterOptions{BitsPerKey: bits, Dense: d.denseKeys > 0}.Rate(d.denseKeys)
}

// gain is how much one more bit per key lowers the rate.
func (d demand) gain(bits float64) float64 { return d.rate(bits-0.5) - d.rate(bits+0.5) }

// spread returns the bits per key that are best for runs.
func (b FilterBudget) spread(runs []demand) []float64 {
	bits := make([]float64, len(runs))
	over := func(logPrice float64) bool { // whether that price of a bit buys more than b calls for
		var spent, total, wasted float64
		for i, run := range runs {
			priced := run
			if b.Uniform {
				priced = demand{keys: 1}
			}
			price := math.Exp(logPrice) * priced.keys
			bits[i] = bisect(minBits, maxBits, func(x float64) bool { return priced.gain(x) > price })
			spent += run.keys * bits[i]
			total += run.keys
			wasted += run.rate(bits[i])
		}
		if b.WastedReads > 0 {
			return wasted <= b.WastedReads*plannedWaste
		}
		return spent > total*b.BitsPerKey
	}
	over(bisect(-70, 5, over))
	return bits
}

// bisect returns the point in [low, high] up to which below holds.
func bisect(low, high float64, below func(float64) bool) float64 {
	for high-low > 1.0/512 {
		if mid := (low + high) / 2; below(mid) {
			low = mid
		} else {
			high = mid
		}
	}
	return low
}

// thousandths is the budget as a table records it: bits per key or, beyond those, the
// negated logarithm of the wasted reads; and beyond both if it is dense.
func (b FilterBudget) thousandths() int64 {
	code := b.BitsPerKey
	if b.WastedReads > 0 {
		code = 100 - math.Log(b.WastedReads)
	}
	if b.Dense {
		code += 1000
	}
	return int64(code * 1000)
}

// fixed reports whether every table gets BitsPerKey, whatever the tree.
func (b FilterBudget) fixed() bool { return b.WastedReads == 0 && (b.Uniform || b.BitsPerKey == 0) }

// A shape is the tree after a plan.
type shape struct {
	runs   []demand // the plan's output run first
	coming []demand // the runs that level 0 will gain before it is next compacted
	// What the runs other than the output hold and cost.
	otherKeys, otherBits, otherWaste float64
}

func (p *planner) shapeAfter(plan *Plan, outputKeys int64) shape {
	s := shape{runs: []demand{{keys: float64(max(outputKeys, 1))}}}
	top, flushKeys := 0, float64(p.MemtableSize)/160 // a guess, until a run shows better
	for i, run := range p.Version.Runs {
		keys := float64(run.Entries)
		if run.Level == 0 && (i == 0 || keys > flushKeys) {
			flushKeys = keys
		}
		for _, input := range plan.Inputs {
			if input.Place == run.Place {
				keys -= float64(input.Entries)
			}
		}
		if run.Place == plan.Output {
			s.runs[0].keys += keys
		} else if keys > 0 {
			s.runs, s.otherKeys = append(s.runs, p.demand(run.Level, keys)), s.otherKeys+keys
			s.otherBits, s.otherWaste = s.otherBits+keys*bitsPerKey(run.Totals), s.otherWaste+Rate(run.Tables)
			if run.Level == 0 {
				top++
			}
		}
	}
	s.runs[0] = p.demand(plan.Output.Level, s.runs[0].keys)
	if plan.Output.Level == 0 {
		top, flushKeys = top+1, s.runs[0].keys
	}
	// A run that is larger than a memtable came from a load or a merge, and foretells nothing.
	flushKeys = min(max(flushKeys, 1), float64(p.MemtableSize)/128)
	s.coming = slices.Repeat([]demand{{keys: flushKeys}}, max(level0Runs-1-top, 0))
	return s
}

func bitsPerKey(t manifest.Totals) float64 {
	return 8 * float64(t.FilterBytes) / float64(max(t.FilterKeys, 1))
}

// Rate returns the model's false-positive rate for the filters of a run's tables,
// weighted by their keys.
func Rate(tables []*manifest.Table) float64 {
	var wrong, keys float64
	for _, t := range tables {
		wrong, keys = wrong+float64(t.FilterKeys)*t.FilterRate(), keys+float64(t.FilterKeys)
	}
	return wrong / max(keys, 1)
}

// bitsFor returns the bits per key for a plan that writes at most outputKeys.
func (p *planner) bitsFor(plan *Plan, outputKeys int64) float64 {
	b := p.Filters
	if b.fixed() {
		return b.BitsPerKey
	}
	s := p.shapeAfter(plan, outputKeys)
	soon := b.spread(append(s.runs, s.coming...))[0]
	switch {
	case plan.Output.Level > 0 && b.WastedReads > 0:
		return soon
	case plan.Output.Level > 0:
		// It may leave bits for the coming runs, but takes none from them: they may never come.
		now := b.spread(s.runs)[0]
		return min(max(soon, now-b.tolerance().sacrifice), now)
	case b.WastedReads > 0:
		// A run of level 0 is small and short-lived, so it makes up for the others.
		left := (b.WastedReads - s.otherWaste) / float64(2+len(s.coming))
		return max(soon, bisect(minBits, min(soon+4, maxBits), func(x float64) bool { return s.runs[0].rate(x) > left }))
	}
	// It shares with the coming runs what the others have left.
	sharing := s.runs[0].keys * float64(1+len(s.coming))
	left := (level0Spend*b.BitsPerKey*(s.otherKeys+sharing) - s.otherBits) / sharing
	b.BitsPerKey *= level0Spend
	return max(min(left, b.spread(s.runs)[0]), min(soon, p.Filters.BitsPerKey))
}

// filterFor returns the filters for a plan that writes at most outputKeys.
func (p *planner) filterFor(plan *Plan, outputKeys int64) sstable.FilterOptions {
	return p.filterWith(plan, outputKeys, p.bitsFor(plan, outputKeys))
}

func (p *planner) filterWith(plan *Plan, outputKeys int64, bitsPerKey float64) sstable.FilterOptions {
	return sstable.FilterOptions{
		BitsPerKey: bitsPerKey, Budget: p.Filters.thousandths(), Dense: p.denseAt(plan.Output.Level),
		PrefixBits: p.prefixBits(plan, outputKeys, bitsPerKey),
	}
}

func (p *planner) lastLevelFilter() sstable.FilterOptions {
	return p.filterFor(&Plan{Output: manifest.Place{Level: lastLevel}}, max(p.MemtableSize, sum(p.Version.Runs, runEntries)))
}
