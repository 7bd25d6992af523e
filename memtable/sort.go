package memtable

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

const (
	// Fewer keys than this are sorted by comparison.
	radixMin = 64
	// So are keys that this many rounds have failed to tell apart.
	maxRounds = 16
)

// sorted returns the nodes in key order, each in the low half of a word. The caller
// hands the result to returnSortSpace.
func (t *Table) sorted(nodes []ref) []uint64 {
	buf := t.pool.borrowSortSpace(2 * len(nodes))
	order := buf[:len(nodes)]
	for i, r := range nodes {
		order[i] = uint64(r)
	}
	t.arena.sort(order, buf[len(nodes):], 0, maxRounds)
	return order
}

func (a arena) key(word uint64) []byte { return a.node(ref(word)).key() }

// sort orders keys whose first depth bytes are the same, taking a key that ends early
// to go on in zeros. It skips what else they share, puts the next four bytes in the
// high half of each word, sorts by those, and goes deeper where they tie.
func (a arena) sort(order, spare []uint64, depth, rounds int) {
	if len(order) < radixMin || rounds == 0 {
		a.prefetchKeys(order)
		slices.SortFunc(order, func(x, y uint64) int { return bytes.Compare(a.key(x), a.key(y)) })
		return
	}
	from := func(word uint64, depth int) []byte {
		key := a.key(word)
		return key[min(depth, len(key)):]
	}
	shared := from(order[0], depth)
	for i := 1; i < len(order) && len(shared) > 0; i++ {
		if i%burst == 1 {
			a.prefetchKeys(order[i:min(i+burst, len(order))])
		}
		shared = shared[:base.SharedLen(shared, from(order[i], depth))]
	}
	depth += len(shared)
	for i, word := range order {
		if i%burst == 0 {
			a.prefetchKeys(order[min(i+burst, len(order)):min(i+2*burst, len(order))])
		}
		order[i] = base.Head(from(word, depth))>>32<<32 | uint64(ref(word))
	}
	sortByHighHalf(order, spare[:len(order)])
	for len(order) > 0 {
		ties := 1
		for ties < len(order) && order[ties]>>32 == order[0]>>32 {
			ties++
		}
		if ties > 1 {
			a.sort(order[:ties], spare, depth+4, rounds-1)
		}
		order = order[ties:]
	}
}

// sortByHighHalf is a radix sort that starts with the least significant byte.
func sortByHighHalf(order, spare []uint64) {
	var counts [4][256]uint32
	for _, word := range order {
		counts[0][byte(word>>32)]++
		counts[1][byte(word>>40)]++
		counts[2][byte(word>>48)]++
		counts[3][byte(word>>56)]++
	}
	from, to := order, spare
	for digit := range counts {
		next, shift := &counts[digit], 32+8*digit
		if int(next[byte(from[0]>>shift)]) == len(from) {
			continue
		}
		var sum uint32
		for b, count := range next {
			next[b], sum = sum, sum+count
		}
		for _, word := range from {
			to[next[byte(word>>shift)]] = word
			next[byte(word>>shift)]++
		}
		from, to = to, from
	}
	copy(order, from)
}
