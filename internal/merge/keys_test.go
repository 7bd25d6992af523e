package merge

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

// drawLong returns a merge of keys in groups with long prefixes, and its entries in order.
// A source may give a key twice. An entry's Seq is its source.
func drawLong(rng *rand.Rand) (m *Iterator, all []*base.Entry) {
	var keys []string
	for range 150 {
		stem := strings.Repeat("\x00p\xff"[rng.IntN(3):][:1], []int{0, 7, 9, 40}[rng.IntN(4)])
		keys = append(keys, stem+fmt.Sprint(rng.IntN(200))[rng.IntN(2):]+strings.Repeat("\x00", rng.IntN(3)*5))
	}
	slices.Sort(keys)
	m = new(Iterator)
	for range 1 + rng.IntN(6) {
		m.Sources = append(m.Sources, new(list))
	}
	for _, key := range slices.Compact(keys) {
		for i, source := range m.Sources {
			for range []int{0, 0, 0, 1, 1, 2}[rng.IntN(6)] {
				all = append(all, &base.Entry{Key: []byte(key), Seq: uint64(i)})
				source.(*list).entries = append(source.(*list).entries, all[len(all)-1])
			}
		}
	}
	return m, all
}

func TestMovesByKeyByEntryAndByRangeMix(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for round := range 600 {
		m, left := drawLong(rng)
		e, step, stepKey := m.SeekGE(nil), m.Next, m.NextKey
		if round%2 == 1 {
			left = backward(left)
			e, step, stepKey = m.Last(), m.Prev, m.PrevKey
		}
		for len(left) > 0 {
			want := left[0]
			if e == nil || !bytes.Equal(e.Key, want.Key) || e.Seq != want.Seq || m.Holds(m.Source()) != e {
				t.Fatalf("round %d: got %v, want %v", round, e, want)
			}
			onKey := func(o *base.Entry) bool { return bytes.Equal(o.Key, want.Key) }
			if m.queue[0].tied != slices.ContainsFunc(left, func(o *base.Entry) bool { return onKey(o) && o.Seq != want.Seq }) {
				t.Fatalf("round %d: the tie is wrong at %v", round, e)
			}
			before, steps := len(left), m.Steps
			switch repeats := len(left) > 1 && onKey(left[1]) && left[1].Seq == want.Seq; {
			case rng.IntN(20) == 0:
				span := base.Range{Start: want.Key, End: left[rng.IntN(min(len(left), 20))].Key}
				if round%2 == 1 {
					span = base.Range{Start: span.End, End: base.Successor(span.Start)}
				}
				source := rng.IntN(len(m.Sources))
				m.SkipIn(source, span)
				e = m.Resume()
				left = slices.DeleteFunc(left, func(o *base.Entry) bool { return int(o.Seq) == source && span.Contains(o.Key) })
				before = len(left) + min(1, before-len(left)) // one seek passes them all
			case repeats || rng.IntN(3) == 0:
				e = step()
				left = left[1:]
			default:
				e = stepKey()
				left = slices.DeleteFunc(left, onKey)
			}
			if got := m.Steps - steps; got != int64(before-len(left)) {
				t.Fatalf("round %d: %d steps, want %d", round, got, before-len(left))
			}
		}
		if e != nil || m.Err() != nil {
			t.Fatalf("round %d ends with %v and %v", round, e, m.Err())
		}
	}
}

func TestASkipLeavesASourceThatStandsOutsideTheRange(t *testing.T) {
	entries := []*base.Entry{{Key: []byte("a")}, {Key: []byte("b")}, {Key: []byte("c")}}
	m := Iterator{Sources: []base.Iterator{&list{entries: entries}}}
	m.Last()
	if m.SkipIn(0, base.Range{End: []byte("c")}); m.Resume() != entries[2] || m.Steps != 1 {
		t.Fatalf("the source moved to %v in %d steps", m.Holds(0), m.Steps)
	}
	if m.SkipIn(0, base.Range{}); m.Holds(0) != nil || m.Resume() != nil {
		t.Fatalf("%v lies before all keys", m.Holds(0))
	}
}

func TestAMoveByKeyStopsAtASourceThatFails(t *testing.T) {
	older := []*base.Entry{{Key: []byte("a")}, {Key: []byte("b")}}
	m := Iterator{Sources: []base.Iterator{
		&list{entries: []*base.Entry{{Key: []byte("a")}, {Key: []byte("c")}}},
		&list{entries: older, failAt: older[1]},
	}}
	m.SeekGE(nil)
	if e := m.NextKey(); e != nil || m.Resume() != nil || !errors.Is(m.Err(), errFault) {
		t.Fatalf("got %v and %v", e, m.Err())
	}
}

// spread deals keys that share a prefix to four sources. All but one in every few go to the last.
func spread(keys, shared, every int) *Iterator {
	rng := rand.New(rand.NewPCG(5, 5))
	m := &Iterator{Sources: []base.Iterator{new(list), new(list), new(list), new(list)}}
	for i := range keys {
		l := m.Sources[3].(*list)
		if rng.IntN(every) == 0 {
			l = m.Sources[rng.IntN(4)].(*list)
		}
		l.entries = append(l.entries, &base.Entry{Key: fmt.Appendf(nil, "%s%08d", strings.Repeat("p", shared), i)})
	}
	return m
}

func TestASharedPrefixCostsFewComparisonsOfWholeKeys(t *testing.T) {
	const keys = 20_000
	for _, shared := range []int{0, 9, 40, 4096} {
		m, misses := spread(keys, shared, 1), 0
		for e := m.SeekGE(nil); e != nil; {
			before := m.misses
			if e = m.NextKey(); m.misses < before {
				misses += maxMisses
			}
		}
		if misses > keys/100 {
			t.Errorf("%d comparisons of keys that share %d bytes", misses, shared)
		}
	}
}

func BenchmarkStep(b *testing.B) {
	for _, every := range []int{1, 20} {
		for _, shared := range []int{0, 9, 40} {
			b.Run(fmt.Sprintf("switch=%d/shared=%d", every, shared), func(b *testing.B) {
				m := spread(20_000, shared, every)
				m.SeekGE(nil)
				for b.Loop() {
					if m.Next() == nil {
						m.SeekGE(nil)
					}
				}
			})
		}
	}
}
