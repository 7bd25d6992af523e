package compaction

import (
	"math"

	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/manifest"
)

// FilterBudget says how much memory the filters get. The zero value means no filters.
type FilterBudget struct {
	BitsPerKey  float64 // the average over the store
	WastedReads float64 // instead of BitsPerKey: the sum of the runs' false-positive rates
	Uniform     bool
}

// An absent key meets one filter in each run, so the reads that it wastes are the sum of
// their rates, whatever the runs' sizes. A bit per key is cheap in a small run and dear
// in a large one. The sum is therefore least when a further bit buys the same in every
// run, which makes each run's rate roughly proportional to its size (Dayan, Athanassoulis
// and Idreos, "Monkey", SIGMOD 2017).
//
// A table keeps its filter while the tree changes around it. So each new one is sized
// for the tree as it will soon be, out of the bits that the others have left.
const (
	minBits = 1.0
	maxBits = 40.0
	// The plan aims this far above BitsPerKey. A lone last level takes nearly all of the
	// budget, and the runs that then arrive above it live on the margin.
	planMargin = 1.04
	// Past this, tables are rewritten.
	maxMargin = 1.05
	// How many bits a run may go without, to leave room for runs that do not exist yet.
	maxSacrifice = 0.35
)

// Spread returns the bits per key that are best for runs with the given numbers of keys.
func (b FilterBudget) Spread(keys []float64) []float64 {
	bits := make([]float64, len(keys))
	over := func() bool { // whether bits is more than the budget calls for
		var spent, total, wasted float64
		for i, n := range keys {
			spent, total, wasted = spent+n*bits[i], total+n, wasted+bloom.BestRate(bits[i])
		}
		if b.WastedReads > 0 {
			return wasted <= b.WastedReads
		}
		return spent > total*b.BitsPerKey
	}
	// The search is for the logarithm of the price of a bit.
	bisect(-70, 5, func(price float64) bool {
		for i, n := range keys {
			if b.Uniform {
				n = 1
			}
			bits[i] = bisect(minBits, maxBits, func(x float64) bool { return gain(x) > n*math.Exp(price) })
		}
		return over()
	})
	return bits
}

// gain is how much one more bit per key lowers the rate.
func gain(bits float64) float64 { return bloom.BestRate(bits-0.5) - bloom.BestRate(bits+0.5) }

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

func (b FilterBudget) thousandths() int64 { return int64(b.BitsPerKey * 1000) }

// fixed returns the bits of every table, if they do not depend on the tree.
func (b FilterBudget) fixed() (float64, bool) {
	return b.BitsPerKey, b.WastedReads == 0 && (b.Uniform || b.BitsPerKey == 0)
}

// A shape is the keys in each run of the tree after a plan, the plan's output run first.
type shape struct {
	keys   []float64
	coming []float64 // runs that level 0 will gain before it is next compacted
	// What the runs other than the output hold and cost. Those in level 0 are soon
	// merged away, but deeper ones stay.
	otherKeys, otherBits float64
}

func (p *planner) shapeAfter(plan *Plan, outputKeys int64) shape {
	s := shape{keys: []float64{float64(max(outputKeys, 1))}}
	top, flushKeys := 0, float64(p.MemtableSize)/160 // a guess, until a run shows better
	for _, run := range p.Version.Runs {
		keys, bytes := float64(run.Entries), float64(run.FilterBytes)
		if run.Level == 0 && (top == 0 || keys > flushKeys) {
			flushKeys = keys
		}
		for _, input := range plan.Inputs {
			if input.Place == run.Place {
				keys, bytes = keys-float64(input.Entries), bytes-float64(input.FilterBytes)
			}
		}
		if run.Place == plan.Output {
			s.keys[0] += keys
		} else if keys > 0 {
			s.keys = append(s.keys, keys)
			s.otherKeys, s.otherBits = s.otherKeys+keys, s.otherBits+keys*bitsPerKey(run.Totals)
			if run.Level == 0 {
				top++
			}
		}
	}
	if plan.Output.Level == 0 {
		top, flushKeys = top+1, s.keys[0]
	}
	for ; top < level0Runs-1; top++ {
		s.coming = append(s.coming, max(flushKeys, 1))
	}
	return s
}

func bitsPerKey(t manifest.Totals) float64 {
	return 8 * float64(t.FilterBytes) / float64(max(t.FilterKeys, 1))
}

// bitsFor returns the bits per key for a plan that writes at most outputKeys.
func (p *planner) bitsFor(plan *Plan, outputKeys int64) float64 {
	b := p.Filters
	if bits, ok := b.fixed(); ok {
		return bits
	}
	s := p.shapeAfter(plan, outputKeys)
	soon := b.Spread(append(s.keys, s.coming...))[0]
	switch {
	case b.WastedReads > 0:
		return soon
	case plan.Output.Level > 0:
		return max(soon, b.Spread(s.keys)[0]-maxSacrifice)
	}
	// The output and the coming runs share what the others have left.
	sharing := s.keys[0] * float64(1+len(s.coming))
	left := (planMargin*b.BitsPerKey*(s.otherKeys+sharing) - s.otherBits) / sharing
	alone := (planMargin*b.BitsPerKey*(s.otherKeys+s.keys[0]) - s.otherBits) / s.keys[0]
	ideal := FilterBudget{BitsPerKey: b.BitsPerKey * planMargin}.Spread(s.keys)[0]
	return max(min(left, alone, ideal), min(soon, b.BitsPerKey))
}

func (p *planner) lastLevelBits() float64 {
	return p.bitsFor(&Plan{Output: manifest.Place{Level: lastLevel}}, max(p.MemtableSize, sum(p.Version.Runs, runEntries)))
}

// pickFilter brings the average back within the budget, when the tree has changed so
// that tables have more bits than their place deserves. It rewrites the worst.
func (p *planner) pickFilter() *Plan {
	b := p.Filters
	if _, fixed := b.fixed(); fixed || b.WastedReads > 0 || len(p.Running) > 0 {
		return nil
	}
	var keys []float64
	var excess float64
	for _, run := range p.Version.Runs {
		keys = append(keys, float64(max(run.Entries, 1)))
		for _, t := range run.Tables {
			excess += b.excessBits(t, maxMargin*b.BitsPerKey)
		}
	}
	if excess <= 0 {
		return nil
	}
	var plan *Plan
	worst := 0.0
	for i, bits := range b.Spread(keys) {
		run := p.Version.Runs[i]
		for _, t := range run.Tables {
			if over := b.excessBits(t, bits*planMargin); over > worst {
				plan, worst = p.inPlace(part(run, t)), over
				plan.Reason, plan.bitsPerKey = "filter budget", bits
			}
		}
	}
	return plan
}

// excessBits is how far t's filter exceeds bits per key, apart from rounding up to a block.
// A table made under other options is left as it is, until a compaction comes to it.
func (b FilterBudget) excessBits(t *manifest.Table, bits float64) float64 {
	if t.FilterBudget != b.thousandths() {
		return 0
	}
	return float64(max(8*t.FilterBytes-bloom.BlockBits, 0)) - bits*float64(t.FilterKeys)
}
