package prefixes

import (
	"cmp"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

const (
	// Bits is what a prefix gets if there is room: about one empty range in a hundred then passes.
	Bits = 7
	// MinBits is the least that is worth giving it: one in seven passes.
	MinBits = 3

	// minRepeats is how many keys of a window must repeat a prefix for its rule to be noticed.
	minRepeats = 4
	// fewGroups is as many prefixes as cost a window next to nothing.
	fewGroups = windowKeys / 64
)

// choose returns the rules that the window calls for, from coarse to fine, while the budget of bits
// lasts. The result is valid until the next call.
func (s *survey) choose(present []base.PrefixRule, budget int) []candidate {
	found := s.appendDelimited(s.found[:0])
	if !slices.ContainsFunc(found, func(c candidate) bool { return c.ragged }) {
		found = s.appendFixed(found)
	}
	if s.binary { // of two rules that group alike the first is taken, and here a separator may be chance
		slices.Reverse(found)
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.repeats, a.repeats) })
	found = slices.Insert(found, 0, s.pathRules(present, found)...)
	s.found = found

	chosen := found[:0]
	for _, c := range found {
		if len(chosen) < maxRules && c.groups*MinBits <= budget && !slices.ContainsFunc(chosen, c.addsLittleTo) {
			chosen = append(chosen, c)
			budget -= c.groups * Bits
		}
	}
	return chosen
}

// addsLittleTo reports whether c tells few groups apart that a coarser rule does not. A later
// instance of the same separator may have few groups because few keys reach it, and then counts.
func (c candidate) addsLittleTo(coarser candidate) bool {
	deeper := c.rule.Delimited && coarser.rule.Delimited && c.rule.Separator == coarser.rule.Separator
	if coarser.rule.Count == 0 {
		return deeper || c.rule.Count > 0 && nearly(c.groups, coarser.groups)
	}
	return nearly(c.groups, coarser.groups) && (!deeper || nearly(coarser.repeats, c.repeats))
}

// nearly reports whether a is at most a quarter more than b.
func nearly(a, b int) bool { return 4*a <= 5*b }
