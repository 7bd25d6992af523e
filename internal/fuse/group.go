package fuse

import "math/bits"

// groupSize is about how many hashes share a group: few enough that the group's slots, and the
// table that finds its repeats, stay in the processor's cache.
const groupSize = 4096

// mixAndGroup mixes the hashes into dst, which has room for all, and returns the distinct ones.
// They are grouped by their high bits, so that the builder goes through its slots in order.
func mixAndGroup(dst []uint64, chunks [][]uint64, seed uint32) []uint64 {
	groupBits := bits.Len(uint(len(dst) / groupSize))
	shift := 64 - groupBits
	next := make([]int, 1<<groupBits) // first each group's size, then where its next hash goes
	for _, chunk := range chunks {
		for _, h := range chunk {
			next[Mix(h, seed)>>shift]++
		}
	}
	start := 0
	for i, size := range next {
		next[i] = start
		start += size
	}
	for _, chunk := range chunks {
		for _, h := range chunk {
			x := Mix(h, seed)
			dst[next[x>>shift]] = x
			next[x>>shift]++
		}
	}

	var seen repeatFinder
	distinct := dst[:0]
	start = 0
	for _, end := range next {
		distinct = seen.appendDistinct(distinct, dst[start:end])
		start = end
	}
	return distinct
}

// A repeatFinder is a hash table with linear probing. An entry is a position in the output,
// plus one. Entries for positions before the present group count as free, so the table is never
// cleared.
type repeatFinder struct{ table []uint32 }

// appendDistinct appends each hash of group once. The group may lie in the spare room of dst.
func (r *repeatFinder) appendDistinct(dst, group []uint64) []uint64 {
	if want := 4 * uint64(len(group)); uint64(len(r.table)) <= want {
		r.table = make([]uint32, uint64(1)<<bits.Len64(want))
	}
	table := r.table
	mask := uint64(len(table) - 1)
	first := uint32(len(dst))
	for _, x := range group {
		i := x & mask
		for table[i] > first && dst[table[i]-1] != x {
			i = (i + 1) & mask
		}
		if table[i] <= first {
			dst = append(dst, x)
			table[i] = uint32(len(dst))
		}
	}
	return dst
}
