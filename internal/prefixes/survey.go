package prefixes

import (
	"bytes"
	"math/bits"
)

const sampleKeys = 16

// A survey is what the rules for a window are guessed from. Two neighbouring keys branch at the
// first position where they differ.
type survey struct {
	*window
	branches            [maxLen + 1]int32 // at each position
	shallowest, deepest int               // of those positions
	binary              bool
	// below counts the bytes of the keys' alphabet that are less than each byte.
	below          [257]uint16
	found, adopted []candidate // buffers
}

func (s *survey) take(w *window) {
	s.window = w
	clear(s.branches[:])
	s.shallowest, s.deepest = maxLen, 0
	for _, shared := range w.shared[1:w.n] {
		s.branches[shared]++
		s.shallowest = min(s.shallowest, int(shared))
		s.deepest = max(s.deepest, int(shared))
	}
	s.binary = s.hasNumbers()
	s.takeAlphabet()
}

// sample returns one of sampleKeys keys, which are spread evenly from the first to the last.
func (s *survey) sample(i int) []byte { return s.key(i * (s.n - 1) / (sampleKeys - 1)) }

// hasNumbers reports whether the keys have more control bytes than a separator or two.
func (s *survey) hasNumbers() bool {
	var controls uint32
	for i := range sampleKeys {
		key := s.sample(i)
		if i == 0 && s.shared[1] == 0 { // it may be the last key of another shape
			continue
		}
		for _, b := range key {
			controls |= 1 << b
		}
		if bits.OnesCount32(controls) >= 3 || bytes.Contains(key, []byte{0, 0}) {
			return true
		}
	}
	return false
}

// takeAlphabet looks at the bytes on which some of the keys branch. In text those are the
// alphabet. In binary keys it is every byte from the least to the greatest.
func (s *survey) takeAlphabet() {
	var seen [256]bool
	least, greatest := byte(255), byte(0)
	for i := 1; i < min(s.n, 256); i++ {
		b := s.branchByte(i)
		seen[b] = true
		least = min(least, b)
		greatest = max(greatest, b)
		if before := s.key(i - 1); int(s.shared[i]) < len(before) {
			b = before[s.shared[i]]
			seen[b] = true
			least = min(least, b)
		}
	}
	for b, is := range seen {
		s.below[b+1] = s.below[b]
		if is || s.binary && b > int(least) && b < int(greatest) {
			s.below[b+1]++
		}
	}
}

// branchByte returns the first byte in which key i differs from the one before it.
func (s *survey) branchByte(i int) byte { return s.data[s.ends[i]+uint32(s.shared[i])] }
