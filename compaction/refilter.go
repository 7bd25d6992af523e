package compaction

import (
	"slices"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// pickFilter brings a tree that has settled back within the bounds on its filters.
func (p *planner) pickFilter() *Plan {
	if len(p.Running) > 0 || p.MidManual {
		return nil
	}
	if plan := p.pickKeyFilter(); plan != nil {
		return plan
	}
	return p.pickPrefixFilter()
}

// pickKeyFilter rewrites the table that helps most for its size. That table gets the best bits
// for the present shape, so none is rewritten twice.
func (p *planner) pickKeyFilter() *Plan {
	if p.Filters.fixed() {
		return nil
	}
	runs := p.budgeted()
	demands := make([]demand, len(runs))
	for i, run := range runs {
		demands[i] = p.demand(run.Level, float64(run.FilterKeys))
	}
	best := p.Filters.spread(demands)
	overspent, wasteful := p.audit(runs, demands, best)
	var plan *Plan
	var most, bits float64
	for i, run := range runs {
		if !overspent && (!wasteful || p.besideOlder(run)) {
			continue
		}
		for _, t := range run.Tables {
			after := sstable.FilterOptions{BitsPerKey: best[i], Dense: p.denseAt(run.Level)}.Predict(t.FilterKeys)
			help := float64(t.FilterBytes - after.FilterBytes) // the memory saved
			if !overspent {
				help = (t.FilterRate() - after.FilterRate()) * float64(t.FilterKeys) / demands[i].keys // the reads saved
			}
			if help /= float64(t.Size); help > most {
				plan, most, bits = p.inPlace(part(run, t)), help, best[i]
			}
		}
	}
	if plan != nil {
		plan.Reason = "filter budget"
		plan.filter = p.filterWith(plan, sum(plan.Inputs, runEntries), bits)
	}
	return plan
}

// audit says whether runs, whose best bits per key are given, break either bound.
func (p *planner) audit(runs []*manifest.Run, demands []demand, best []float64) (overspent, wasteful bool) {
	var keys, spent, wasted, leastWaste float64
	for i, run := range runs {
		keys, spent = keys+float64(run.FilterKeys), spent+8*float64(run.FilterBytes)
		if !p.besideOlder(run) {
			wasted, leastWaste = wasted+Rate(run.Tables), leastWaste+demands[i].rate(best[i])
		}
	}
	if b := p.Filters; b.WastedReads > 0 {
		return false, wasted > b.WastedReads
	}
	return spent > maxOverspend*p.Filters.BitsPerKey*keys, wasted > p.Filters.tolerance().overwaste*leastWaste
}

// budgeted returns the runs without the tables that were made under other options, which
// stay as they are until a compaction comes to them.
func (p *planner) budgeted() (runs []*manifest.Run) {
	foreign := func(t *manifest.Table) bool { return t.FilterKeys == 0 || t.FilterBudget != p.Filters.thousandths() }
	for _, run := range p.Version.Runs {
		if !slices.ContainsFunc(run.Tables, foreign) {
			runs = append(runs, run)
		} else if tables := slices.DeleteFunc(slices.Clone(run.Tables), foreign); len(tables) > 0 {
			runs = append(runs, part(run, tables...))
		}
	}
	return runs
}

// besideOlder reports whether run lies beside the older runs rather than over them. A key
// then meets it instead of them, and it adds no waste.
func (p *planner) besideOlder(run *manifest.Run) bool {
	older := p.Version.OlderThan(run.Place)
	return len(older) > 0 && apart(run.Tables, older)
}
