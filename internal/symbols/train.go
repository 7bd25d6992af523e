package symbols

import "slices"

// Training begins with the single bytes. Each round encodes the sample, and makes the next table
// of the symbols and the pairs of neighbours that were used most. So symbols can double in size
// in each round. The early ones need only a part of the sample: one record in so many.
var roundStrides = [...]int{16, 8, 4, 2, 1}

// A pair saves one code each time, and a symbol saves one or more.
const pairWeight, symbolWeight = 3, 4

// A full sample gives about so many.
const usualPairs, usualCandidates = maxSampleSize / 2, 4 * maxSymbols

// A trainer has the buffers of training.
type trainer struct {
	counts     [maxSymbols]int
	pairs      []uint32 // the first code, then the second
	candidates []symbol
	ranks      []uint32 // a candidate's index, then codeMask less its weight
	sorted     []uint32
}

// train gives e a table for the records of s that are not held out.
func (t *trainer) train(e *encoder, s *sample) {
	e.reset()
	e.skipKeys = false
	for _, stride := range roundStrides {
		e.keyCopies = 0
		t.pairs = t.pairs[:0]
		clear(t.counts[:])
		for i := 0; i < len(s.records); i += stride {
			if !heldOut(i) {
				t.count(e.parse(s.record(i)))
			}
		}
		t.choose(&e.matcher)
	}
	e.skipKeys = e.keyCopies < len(s.records)/4
}

func (t *trainer) count(codes []uint16) {
	const none = codeMask
	last := uint32(none)
	t.pairs = roomFor(t.pairs, len(codes), usualPairs)
	for i := 0; i < len(codes); i++ {
		code := uint32(codes[i])
		switch {
		case code >= maxSymbols:
			i++ // the distance
			code = none
		case code == terminator:
			code = none
		default:
			t.counts[code]++
			if last != none {
				t.pairs = append(t.pairs, last<<codeBits|code)
			}
		}
		last = code
	}
}

// choose replaces m's symbols with the best of them and of their pairs.
func (t *trainer) choose(m *matcher) {
	t.candidates, t.ranks = t.candidates[:0], t.ranks[:0]
	for code, s := range m.symbols {
		if s.size > 1 && t.counts[code] > 0 {
			t.propose(s, t.counts[code]*symbolWeight)
		}
	}
	t.sorted = sortByCode(t.sorted, t.pairs, 0)
	t.pairs = sortByCode(t.pairs, t.sorted, codeBits)
	for i := 0; i < len(t.pairs); {
		pair, first := t.pairs[i], i
		for i < len(t.pairs) && t.pairs[i] == pair {
			i++
		}
		if i-first == 1 {
			continue
		}
		if a, b := m.symbols[pair>>codeBits], m.symbols[pair&codeMask]; a.size+b.size <= maxSymbol {
			t.propose(a.plus(b), (i-first)*pairWeight)
		}
	}
	m.reset()
	t.sorted = sortByCode(t.sorted, t.ranks, 0)
	for i := 0; i < len(t.sorted) && !m.full(); i++ {
		m.add(t.candidates[t.sorted[i]>>codeBits])
	}
}

func (t *trainer) propose(s symbol, weight int) {
	t.ranks, t.candidates = roomFor(t.ranks, 1, usualCandidates), roomFor(t.candidates, 1, usualCandidates)
	t.ranks = append(t.ranks, uint32(len(t.candidates)<<codeBits|(codeMask-min(weight, codeMask))))
	t.candidates = append(t.candidates, s)
}

// sortByCode is a stable counting sort of src into dst's memory, by the 12 bits at shift.
func sortByCode(dst, src []uint32, shift uint) []uint32 {
	var starts [codeMask + 2]uint32
	for _, x := range src {
		starts[x>>shift&codeMask+1]++
	}
	for i := range codeMask {
		starts[i+1] += starts[i]
	}
	dst = slices.Grow(roomFor(dst[:0], len(src), usualPairs), len(src))[:len(src)]
	for _, x := range src {
		next := &starts[x>>shift&codeMask]
		dst[*next] = x
		*next++
	}
	return dst
}
