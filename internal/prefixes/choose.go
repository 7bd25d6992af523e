package prefixes

import (
	"cmp"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

const (
	// Bits is what a prefix gets if there is room: about one empty range in a hundred then passes.
	Bits = 7
	// LenderBits is what it keeps in a table that leaves bits for others: one in twenty-five passes.
	LenderBits = 5
	// MinBits is the least that is worth giving it at the expense of others: one in seven passes.
	MinBits = 3
	// ScantBits is the least for the prefixes of keys that would otherwise have none: two in five pass.
	ScantBits = 1.5

	// minRepeats is how many keys of a window must repeat a prefix for its rule to be noticed.
	minRepeats = 4
	// fewGroups is as many prefixes as cost a window next to nothing.
	fewGroups = windowKeys / 64
)

// choose returns the rules that the window calls for, from coarse to fine, while the budget of bits
// lasts. The adopted ones come first, since they have seen more keys. The result is valid until the
// next call.
func (s *survey) choose(present []base.PrefixRule, adopted []candidate, budget int) []candidate {
	found := s.appendDelimited(s.found[:0])
	if !slices.ContainsFunc(found, func(c candidate) bool { return c.ragged }) {
		found = s.appendFixed(found)
	}
	if s.binary { // of two rules that group alike the first is taken, and here a separator may be chance
		slices.Reverse(found)
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.repeats, a.repeats) })
	found = slices.Insert(found, 0, s.pathRules(present, found)...)
	if len(adopted) > 0 {
		found = slices.DeleteFunc(found, func(c candidate) bool { return c.repeats < c.groups || includes(adopted, c.rule) })
		found = slices.Insert(found, 0, adopted...)
	}
	s.found = found

	for _, c := range adopted {
		budget -= c.groups * Bits
	}
	chosen := found[:len(adopted)]
	for _, c := range found[len(adopted):] {
		// Scant bits take all of the budget, which a few keys with a common prefix do not justify.
		pays := c.groups*MinBits <= budget || 8*c.repeats >= c.groups && c.fits(budget, chosen)
		if len(chosen) < maxRules && pays && !slices.ContainsFunc(chosen, c.addsLittleTo) {
			chosen = append(chosen, c)
			budget -= c.groups * Bits
		}
	}
	return chosen
}

// hinted returns the rules that hint gives for a sample of the keys, the most frequent first, while
// the budget lasts. The result is valid until the next call.
func (s *survey) hinted(hint func(key []byte) []base.PrefixRule, budget int) []candidate {
	if hint == nil {
		return nil
	}
	all := make([]base.PrefixRule, 0, sampleKeys*maxRules)
	votes := map[base.PrefixRule]int{}
	for i := range sampleKeys {
		for _, rule := range hint(s.sample(i)) {
			if votes[rule]++; votes[rule] == 1 {
				all = append(all, rule)
			}
		}
	}
	all = slices.DeleteFunc(all, func(r base.PrefixRule) bool { // those that a rule for paths includes
		return r.Delimited && r.Count > 0 && votes[everyLevel(r.Separator)] > 0
	})
	slices.SortStableFunc(all, func(a, b base.PrefixRule) int { return cmp.Compare(votes[b], votes[a]) })
	s.adopted = s.adopted[:0]
	for _, rule := range all {
		c := s.measure(rule)
		stray := votes[rule] == 1 && c.groups > fewGroups // it is for keys at the edge, and all would pay
		if len(s.adopted) < maxRules && c.groups > 0 && !stray && c.fits(budget, s.adopted) {
			s.adopted = append(s.adopted, c)
			budget -= c.groups * MinBits
		}
	}
	return s.adopted
}

// fits reports whether the budget has enough bits for c, beside the rules that are chosen.
func (c candidate) fits(budget int, chosen []candidate) bool {
	if !slices.ContainsFunc(chosen, func(o candidate) bool { return o.groups > fewGroups }) {
		return float64(c.groups)*ScantBits <= float64(budget)
	}
	return c.groups*MinBits <= budget
}

func includes(candidates []candidate, rule base.PrefixRule) bool {
	return slices.ContainsFunc(candidates, func(c candidate) bool { return c.rule == rule })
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
