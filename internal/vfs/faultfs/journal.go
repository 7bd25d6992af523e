package faultfs

import (
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/vfs/dirtree"
)

type (
	node    = dirtree.Node[inode]
	entries = map[string]*node
	edit    = dirtree.Edit[inode]
	// change is one directory operation. Its edits reach the disk together.
	change = []edit
)

// journal knows which names are durable. Changes reach the disk in any order,
// except that those to one name keep theirs.
type journal struct {
	durable map[*node]entries // by directory; absent if empty
	pending []change          // oldest first
}

func (j *journal) record(c change) { j.pending = append(j.pending, c) }

func (j *journal) sync(dir *node) {
	j.commit(func(c change) bool {
		return slices.ContainsFunc(c, func(e edit) bool { return e.Dir == dir })
	})
}

// commit makes durable the chosen changes, and earlier ones to the same names.
func (j *journal) commit(choose func(change) bool) {
	chosen := make([]bool, len(j.pending))
	needed := map[dirtree.Slot[inode]]bool{}
	for i, c := range slices.Backward(j.pending) {
		chosen[i] = choose(c) || slices.ContainsFunc(c, func(e edit) bool { return needed[e.Slot] })
		for _, e := range c {
			needed[e.Slot] = chosen[i] || needed[e.Slot]
		}
	}
	var rest []change
	for i, c := range j.pending {
		if !chosen[i] {
			rest = append(rest, c)
			continue
		}
		for _, e := range c {
			if j.durable[e.Dir] == nil {
				j.durable[e.Dir] = entries{}
			}
			e.Apply(j.durable[e.Dir])
		}
	}
	j.pending = rest
}

// fork returns a journal over the same nodes that can commit without affecting j.
func (j *journal) fork() journal {
	durable := make(map[*node]entries, len(j.durable))
	for dir, names := range j.durable {
		durable[dir] = maps.Clone(names)
	}
	return journal{durable: durable, pending: j.pending}
}
