package memtable

import "github.com/winnow/winnow/internal/base"

// A sample would miss a few large versions or count them many times over, so a table
// lists them. It has room for no more than maxLarge.
const (
	maxLarge     = 4096
	minLargeSize = 4 << 10
)

func (t *Table) isLarge(e *base.Entry) bool { return len(e.Key)+len(e.Value) >= t.largeSize }

// listLarge adds the newest version of a node to the list.
func (t *Table) listLarge(node ref) {
	r := t.alloc(largeWords)
	*t.arena.large(r) = large{node, ref(t.arena.node(node).newest.Load()), ref(t.lastLarge.Load())}
	t.lastLarge.Store(uint32(r))
}

// Estimate returns about how many keys in span have a value at seq, and the bytes of those
// keys and values. It counts the large ones exactly. For the rest it looks at a thousand
// keys or so, spread over their order of arrival.
func (t *Table) Estimate(span base.Range, seq uint64) (size, keys int64) {
	const samples = 1024
	var e base.Entry
	read := func(r ref) bool {
		n := t.arena.node(r)
		return span.Contains(n.key()) && t.visible(n, seq, &e) && e.Kind != base.KindDelete
	}
	count := func(times int) {
		size += int64(len(e.Key)+len(e.Value)) * int64(times)
		keys += int64(times)
	}
	for r := ref(t.lastLarge.Load()); r != 0; r = t.arena.large(r).previous {
		if l := t.arena.large(r); read(l.node) && e.Seq == t.arena.version(l.version).seq() {
			count(1)
		}
	}
	nodes := t.nodes(t.arrivedBy(seq, 0, t.keyCount.Load()))
	step := len(nodes)/samples + 1
	for from := 0; from < len(nodes); from += step {
		// The place within each step varies, or writes that take turns would fool it.
		group := nodes[from:min(from+step, len(nodes))]
		if read(group[uint64(from)*0x9E3779B97F4A7C15>>32%uint64(len(group))]) && !t.isLarge(&e) {
			count(len(group))
		}
	}
	return size, keys
}
