package prefixes

import (
	"math"

	"github.com/winnow/winnow/internal/base"
)

// appendFixed appends the rules that end a prefix where a field of fixed width ends.
//
// Any keys share their first few bytes, so that alone shows no field. Either of these does:
//
//   - A byte that is the same in every key follows, and keys branch again after it. That is
//     padding, or the high byte of a counter or a time.
//   - Keys share the prefix far more often than they would if they were spread evenly.
func (s *survey) appendFixed(found []candidate) []candidate {
	aligned := s.binary || len(s.data) == s.n*len(s.key(0))
	first := len(found)
	finer := s.n // the groups under the last rule found
	repeats := 0
	for length := s.deepest; length > s.shallowest; length-- {
		repeats += int(s.branches[length])
		groups := s.n - repeats
		if repeats < minRepeats || s.constant(length-1) {
			continue
		}
		padded := s.constant(length)
		if !padded && (!aligned || !s.clustered(length, groups, finer)) {
			continue
		}
		if padded && len(found) > first && nearly(finer, groups) {
			found = found[:len(found)-1] // that one ended inside the next field
		}
		found = append(found, s.measure(base.PrefixRule{Count: length}))
		finer = groups
	}
	return found
}

// constant reports whether no keys branch at a position, and a sample of them has one byte there.
func (s *survey) constant(at int) bool {
	if s.branches[at] > 0 {
		return false
	}
	for i := range sampleKeys {
		if key := s.sample(i); at >= len(key) || key[at] != s.key(0)[at] {
			return false
		}
	}
	return true
}

// clustered reports whether so many items are too many to have fallen at random into so few groups.
//
// If they had, and a share p of all prefixes of that length had an item, then a group would have
// -ln(1-p)/p items on average. A prefix is followed by the very next one with probability p. Where
// p is 1, as it is for the leading digits of a counter, there is no empty prefix to rule out.
func (s *survey) clustered(length, groups, items int) bool {
	const margin, sample = 8, 64
	extra := float64(items - groups)
	if extra < margin {
		return false
	}
	field := length - 1 // keys that branch before the field begins say nothing of it
	for field > s.shallowest && !s.constant(field-1) {
		field--
	}
	pairs, adjacent := 0, 0
	for i := 1; i < s.n && adjacent < sample; i++ {
		if at := int(s.shared[i]); at >= field && at < length {
			pairs++
			if s.adjacent(i, length) {
				adjacent++
			}
		}
	}
	expected := 0.0
	if adjacent > 0 {
		p := float64(adjacent) / float64(pairs)
		expected = float64(groups) * (-math.Log1p(-p)/p - 1)
	}
	return extra >= 2*expected+4*math.Sqrt(expected)+margin
}

// adjacent reports whether the alphabet makes no prefix of that length between those of key i and
// the key before it, as with 0199 and 0200.
func (s *survey) adjacent(i, length int) bool {
	low, high := s.key(i-1), s.key(i)
	at := int(s.shared[i])
	if at < len(low) && s.below[int(low[at])+1] != s.below[high[at]] {
		return false
	}
	for at++; at < min(length, len(low), len(high)); at++ {
		if s.below[int(low[at])+1] != s.below[256] || s.below[high[at]] != 0 {
			return false
		}
	}
	return true
}
