package compaction

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// The prefixes that tables choose for themselves come on top of the filter budget, and may take a
// fifth as much memory. The last level has whole groups of keys under each prefix, and mostly needs
// less than its fifth. A run above it has a key or two of each group, and needs more. It borrows
// what the others leave.
const (
	prefixShare = 0.2
	// Even where the last level could use all of its fifth, this part of it saves more reads above.
	reservedShare = 0.2
	lentShare     = 0.85 // of what is left, since a lender may be rewritten and need more
	maxLentBits   = 1024 // enough for a table of two keys
)

// prefixBits returns the most bits per key for the prefixes of a plan whose keys get bitsPerKey.
func (p *planner) prefixBits(plan *Plan, outputKeys int64, bitsPerKey float64) float64 {
	own := prefixShare * bitsPerKey
	switch {
	case plan.Output.Level < lastLevel:
		return own + p.lentPrefixBits(plan, outputKeys)
	case len(plan.Inputs) > 0 && len(p.Version.Runs) > 1 && !p.MidManual:
		return (1 - reservedShare) * own
	}
	return own // nothing shows that it will have runs above it
}

// lentPrefixBits returns the bits per key that the output of a plan may borrow. It shares them
// with the rest of its run, and with the runs that level 0 will gain.
func (p *planner) lentPrefixBits(plan *Plan, outputKeys int64) float64 {
	spare := sparePrefixBits(p.Version.Runs) - sparePrefixBits(plan.Inputs)
	if len(plan.Inputs) == 0 {
		spare += p.duePrefixBits()
	}
	s := p.shapeAfter(plan, outputKeys)
	sharing := s.runs[0].keys
	for _, run := range s.coming {
		sharing += run.keys / 2 // it will be there for only part of the output's life
	}
	return min(max(lentShare*spare/sharing, 0), maxLentBits)
}

// duePrefixBits returns how many more bits will be spare once level 0 has been merged into the
// last level, if that is due. A flush that runs meanwhile outlives the runs that now hold them.
func (p *planner) duePrefixBits() (bits float64) {
	if p.below(0) < lastLevel || p.level0Fullness(&p.levels, len(p.Version.Level(0))) < 1 {
		return 0
	}
	for _, run := range p.Version.Runs {
		// A run in debt may have been flushed after that merge began, and have had these bits.
		if spare := spareBits(run.FilterBytes, run.PrefixBytes); spare >= 0 {
			bits += max(8*reservedShare*prefixShare*float64(run.FilterBytes)-spare, 0)
		}
	}
	return bits
}

// pickPrefixFilter calls in a loan that its lenders no longer cover, as when overwritten keys
// have been dropped. It rewrites the table that has borrowed most for its size. That table then
// borrows only what is spare, so none is rewritten twice.
func (p *planner) pickPrefixFilter() *Plan {
	if sparePrefixBits(p.Version.Runs) >= 0 {
		return nil
	}
	var plan *Plan
	var most, bits float64
	for _, run := range p.budgeted() {
		for _, t := range run.Tables {
			debt := -spareBits(t.FilterBytes, t.PrefixBytes)
			rounding := 64 + float64(t.FilterBytes)/64 // a debt this small might survive a rewrite
			if help := debt / float64(t.Size); help > most && debt > rounding {
				plan, most = p.inPlace(part(run, t)), help
				bits = min(8*float64(t.FilterBytes)/float64(t.FilterKeys), maxBits)
			}
		}
	}
	if plan != nil {
		plan.Reason = "filter budget"
		plan.filter = p.filterWith(plan, sum(plan.Inputs, runEntries), bits)
	}
	return plan
}

// spareBits returns how far filters of those sizes are below their share for prefixes.
func spareBits(filterBytes, prefixBytes int64) float64 {
	return 8 * (prefixShare*float64(filterBytes) - float64(prefixBytes))
}

func sparePrefixBits(runs []*manifest.Run) (bits float64) {
	for _, run := range runs {
		bits += spareBits(run.FilterBytes, run.PrefixBytes)
	}
	return bits
}

// olderPrefixRules returns the rules that the oldest table beneath the plan has chosen around key.
func (p *Plan) olderPrefixRules(key []byte) []base.PrefixRule {
	for _, run := range slices.Backward(p.older) {
		if t := run.Find(key); t != nil && t.PrefixBytes > 0 {
			if r, err := t.Reader(); err == nil { // otherwise whoever needs the table reports it
				return r.PrefixRules(key)
			}
		}
	}
	return nil
}
