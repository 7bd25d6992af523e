package memtable

import (
	"bytes"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// fewWrites take about as long to check as a search of the B-tree does.
const fewWrites = 64

// ChangedIn reports whether any key in ranges has a version above since and at or below upTo.
// The ranges must be sorted, disjoint and not empty. Range deletions are ignored.
//
// It adds nothing to the B-tree. It looks either at the writes after since or, if those are more
// than the keys that the tree lacks, at those keys and at what the tree has in the ranges.
func (t *Table) ChangedIn(ranges []base.Range, since, upTo uint64) bool {
	q := changeQuery{table: t, ranges: ranges, since: since, upTo: upTo}
	return q.run()
}

// EachPutSince gives visit the keys whose version at upTo is a put or an operand after since, some perhaps more than
// once. Its cost follows only the writes after since.
func (t *Table) EachPutSince(since, upTo uint64, visit func(key []byte)) {
	var e base.Entry
	look := func(r ref) {
		if t.visible(t.arena.node(r), upTo, &e) && e.Seq > since && e.Kind != base.KindDelete {
			visit(e.Key)
		}
	}
	count := t.keyCount.Load()
	for _, r := range t.nodes(count)[t.arrivedBy(since, 0, count):] {
		look(r)
	}
	for r := ref(t.lastOverwrite.Load()); r != 0 && t.arena.version(r).seq() > since; r = t.arena.overwrite(r).previous {
		look(t.arena.overwrite(r).node)
	}
}

type changeQuery struct {
	table       *Table
	ranges      []base.Range
	since, upTo uint64
	visited     int // keys and versions looked at
}

func (q *changeQuery) run() bool {
	t := q.table
	indexed, count := t.ordered.count.Load(), t.keyCount.Load()
	if count == 0 || len(q.ranges) == 0 || q.since >= q.upTo {
		return false
	}
	newest, last := t.arrival(count-1), ref(t.lastOverwrite.Load())
	if last != 0 {
		newest = max(newest, t.arena.version(last).seq())
	}
	if newest <= q.since {
		return false
	}
	count = t.arrivedBy(q.upTo, 0, count)
	unindexed := t.nodes(count)[min(indexed, count):]
	if writes := newest - max(q.since, t.arrival(0)); writes <= uint64(len(unindexed))+fewWrites {
		return q.inWrites(count, last)
	}
	return q.inTree(indexed) || q.inKeys(unindexed)
}

func (q *changeQuery) covers(key []byte) bool {
	i := sort.Search(len(q.ranges), func(i int) bool { return base.Below(key, q.ranges[i].End) })
	return i < len(q.ranges) && bytes.Compare(q.ranges[i].Start, key) <= 0
}

// inWrites looks at the writes after since, given the number of keys and the last overwrite.
func (q *changeQuery) inWrites(count uint32, last ref) bool {
	t := q.table
	return q.inOverwrites(last) || q.inKeys(t.nodes(count)[t.arrivedBy(q.since, 0, count):])
}

// inOverwrites follows the list of overwrites back from the version r.
func (q *changeQuery) inOverwrites(r ref) bool {
	a := q.table.arena
	for ; r != 0 && a.version(r).seq() > q.since; r = a.overwrite(r).previous {
		q.visited++
		if a.version(r).seq() <= q.upTo && q.covers(a.node(a.overwrite(r).node).key()) {
			return true
		}
	}
	return false
}

func (q *changeQuery) inKeys(nodes []ref) bool {
	var e base.Entry
	for _, r := range nodes {
		q.visited++
		if n := q.table.arena.node(r); q.covers(n.key()) && q.table.visible(n, q.upTo, &e) && e.Seq > q.since {
			return true
		}
	}
	return false
}

// inTree searches a tree that already holds the first indexed keys.
func (q *changeQuery) inTree(indexed uint32) bool {
	if indexed == 0 {
		return false
	}
	it := new(Iterator)
	it.init(q.table, q.upTo, indexed, true)
	for _, r := range q.ranges {
		for e := it.SeekGE(r.Start); e != nil && base.Below(e.Key, r.End); e = it.Next() {
			q.visited++
			if q.since < e.Seq && e.Seq <= q.upTo { // a placeholder is above upTo
				return true
			}
		}
	}
	return false
}
