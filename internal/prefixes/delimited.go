package prefixes

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// maxTried bounds the work on keys that are full of punctuation.
const maxTried = 16

// appendDelimited appends the rules that end a prefix at a separator, and group the window's keys.
//
// Such a separator lies among the bytes that two neighbours share. So the rules to try come from
// the pair that shares most, in each quarter of the window.
func (s *survey) appendDelimited(found []candidate) []candidate {
	tried := make([]base.PrefixRule, 0, maxTried)
	for from := 1; from < s.n; from += windowKeys / 4 {
		quarter := s.shared[from:min(from+windowKeys/4, s.n)]
		most := slices.Max(quarter)
		shared := s.key(from + bytes.IndexByte(quarter, most))[:most]
		for at := s.shallowest; at < len(shared) && len(tried) < maxTried; at++ {
			if alphanumeric(shared[at]) {
				continue
			}
			rule := base.PrefixRule{Count: bytes.Count(shared[:at+1], shared[at:at+1]), Separator: shared[at], Delimited: true}
			if slices.Contains(tried, rule) {
				continue
			}
			tried = append(tried, rule)
			if s.binary && !s.endsText(rule) {
				continue
			}
			if c := s.measure(rule); c.groups > 1 && c.repeats >= minRepeats && s.separates(c, found) {
				found = append(found, c)
			}
		}
	}
	return found
}

// separates reports whether c's byte is a separator, and not a symbol like any other, as the slash
// is in base64. It is if nearly every key has it; or has an earlier one, while this one forms groups.
func (s *survey) separates(c candidate, found []candidate) bool {
	if c.groups > fewGroups && c.repeats < c.largest+minRepeats {
		return false // some keys happen to begin with it
	}
	keys := c.groups + c.repeats
	if 8*keys >= 7*c.stretch && 8*keys >= s.n {
		return true
	}
	if s.binary || 4*c.repeats < c.groups {
		return false
	}
	earlier := func(o candidate) bool { return o.rule.Separator == c.rule.Separator }
	return slices.Contains(s.key(0)[:s.shallowest], c.rule.Separator) || slices.ContainsFunc(found, earlier)
}

// pathRules returns the rules for every level of a path that the window calls for: one if some
// keys end before a later instance of a separator, and those present that are still of use.
func (s *survey) pathRules(present []base.PrefixRule, found []candidate) (paths []candidate) {
	for _, rule := range present {
		if rule.Count > 0 || !slices.Contains(s.key(s.n-1), rule.Separator) {
			continue
		}
		c := s.measure(rule)
		if c.groups <= fewGroups || slices.ContainsFunc(found, func(o candidate) bool { return o.rule.Separator == rule.Separator }) {
			paths = append(paths, c)
		}
	}
	for _, c := range found {
		if c.rule.Delimited && c.rule.Count > 1 && 8*(c.groups+c.repeats) < 7*s.n {
			return append(paths, s.measure(everyLevel(c.rule.Separator)))
		}
	}
	return paths
}

// endsText reports whether the prefixes under rule end in a field of text. Any byte may
// turn up in a number, and separates nothing there.
func (s *survey) endsText(rule base.PrefixRule) bool {
	for g := range s.groups(rule) {
		end := len(g.prefix) - 1
		if end == 0 || !printable(g.prefix[end-1]) {
			return false
		}
		for at := int(s.shared[g.first]); at < end && g.first > 0; at++ {
			if b := g.prefix[at]; !printable(b) && b != rule.Separator {
				return false
			}
		}
	}
	return true
}

func printable(b byte) bool { return b >= ' ' && b <= '~' }

func alphanumeric(b byte) bool { return b-'0' < 10 || (b|0x20)-'a' < 26 }
