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
	lentShare   = 0.75 // of what is left, since a lender may be rewritten and need more
	maxLentBits = 1024 // enough for a table of two keys
)

// lentPrefixBits returns the bits per key that the output of a plan may borrow. It shares them
// with the rest of its run, and with the runs that level 0 will gain.
func (p *planner) lentPrefixBits(plan *Plan, outputKeys int64) float64 {
	if plan.Output.Level == lastLevel {
		return 0
	}
	spare := sparePrefixBits(p.Version.Runs) - sparePrefixBits(plan.Inputs)
	s := p.shapeAfter(plan, outputKeys)
	sharing := s.runs[0].keys
	for _, run := range s.coming {
		sharing += run.keys
	}
	return min(max(lentShare*spare/sharing, 0), maxLentBits)
}

func sparePrefixBits(runs []*manifest.Run) (bits float64) {
	for _, run := range runs {
		bits += 8 * (prefixShare*float64(run.FilterBytes) - float64(run.PrefixBytes))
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
