package memtable

import (
	"bytes"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// fanout is how many words of a run are searched together. They fill two cache lines.
const fanout = 16

// A sortedRun is a table's first keys in order. It never changes, so it is quicker to build than a
// B-tree, takes a fifth of the memory, and is searched with a third of the cache misses.
//
// Level 0 has a word for each key, and each further level one for the first key of each group in the
// level below. A word is a node, below the four bytes of its key that follow what the group shares.
type sortedRun struct {
	arena  arena
	levels [][]uint64
	shared [][]uint32 // for each group
}

// newSortedRun returns the run of the nodes in order, which are more than one. It uses the memory of words.
func newSortedRun(a arena, order, words []uint64) *sortedRun {
	r := &sortedRun{arena: a}
	last := a.key(order[len(order)-1])
	level := words[:len(order)]
	copy(level, order)
	for {
		groups := (len(level) + fanout - 1) / fanout
		above, shared := make([]uint64, groups), make([]uint32, groups)
		for g := range groups {
			group, bound := r.group(level, g), last
			a.prefetchFrom(level, min((g+2)*fanout, len(level)))
			if g+1 < groups {
				bound = a.key(level[(g+1)*fanout])
			}
			// Every key that a search brings here lies between the two.
			depth := base.SharedLen(a.key(group[0]), bound)
			for i, word := range group {
				group[i] = headAt(a.key(word), depth)<<32 | uint64(ref(word))
			}
			above[g], shared[g] = group[0], uint32(depth)
		}
		if r.levels, r.shared = append(r.levels, level), append(r.shared, shared); groups == 1 {
			return r
		}
		level = above
	}
}

func headAt(key []byte, depth int) uint64 { return base.Head(key[depth:]) >> 32 }

func (*sortedRun) group(level []uint64, g int) []uint64 {
	return level[g*fanout : min((g+1)*fanout, len(level))]
}

// search returns how many of the keys are below key.
func (r *sortedRun) search(key []byte) int {
	all := r.levels[0]
	if bytes.Compare(key, r.arena.key(all[0])) <= 0 {
		return 0
	} else if bytes.Compare(key, r.arena.key(all[len(all)-1])) > 0 {
		return len(all)
	}
	at := 0 // the last word that is known to be below key
	for level := len(r.levels) - 1; level >= 0; level-- {
		group, head := r.group(r.levels[level], at), headAt(key, int(r.shared[level][at]))
		var below, notAbove int
		for _, word := range group { // without a branch, since none could be predicted
			below += int((word>>32 - head) >> 63)
			notAbove += int((word>>32 - head - 1) >> 63)
		}
		if ties := group[below:notAbove]; len(ties) > 0 {
			below += sort.Search(len(ties), func(i int) bool { return bytes.Compare(r.arena.key(ties[i]), key) >= 0 })
		}
		at = at*fanout + below - 1
	}
	return at + 1
}
