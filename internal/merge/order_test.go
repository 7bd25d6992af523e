package merge

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

// list is a source that fails when it arrives at failAt, if that is not nil.
type list struct {
	entries []*base.Entry
	at      int
	failAt  *base.Entry
	err     error
}

var errFault = errors.New("fault")

func (l *list) moveTo(i int) *base.Entry {
	if l.at, l.err = i, nil; i < 0 || i >= len(l.entries) {
		return nil
	}
	if l.entries[i] == l.failAt {
		l.err = errFault
		return nil
	}
	return l.entries[i]
}

func (l *list) search(key []byte) int {
	return sort.Search(len(l.entries), func(i int) bool { return bytes.Compare(l.entries[i].Key, key) >= 0 })
}

func (l *list) SeekGE(key []byte) *base.Entry { return l.moveTo(l.search(key)) }
func (l *list) SeekLT(key []byte) *base.Entry { return l.moveTo(l.search(key) - 1) }
func (l *list) Last() *base.Entry             { return l.moveTo(len(l.entries) - 1) }
func (l *list) Next() *base.Entry             { return l.moveTo(l.at + 1) }
func (l *list) Prev() *base.Entry             { return l.moveTo(l.at - 1) }
func (l *list) Err() error                    { return l.err }

// keys include some that their first eight bytes do not tell apart.
var keys = []string{"", "\x00", "a", "a\x00", "abcdefgh", "abcdefgh\x00", "abcdefghi", "b", "\xff\xff\xff\xff\xff\xff\xff\xff", "\xff\xff\xff\xff\xff\xff\xff\xff\xff"}

// draw returns a merge, and its entries in order. An entry's Seq is its source.
func draw(rng *rand.Rand) (m *Iterator, all []*base.Entry) {
	m = new(Iterator)
	for range rng.IntN(6) {
		m.Sources = append(m.Sources, new(list))
	}
	for _, key := range keys {
		for i, source := range m.Sources {
			if l := source.(*list); rng.IntN(2) == 0 {
				all = append(all, &base.Entry{Key: []byte(key), Seq: uint64(i)})
				l.entries = append(l.entries, all[len(all)-1])
			}
		}
	}
	return m, all
}

func backward(all []*base.Entry) []*base.Entry {
	return slices.SortedStableFunc(slices.Values(all), func(a, b *base.Entry) int { return bytes.Compare(b.Key, a.Key) })
}

func wantWalk(t *testing.T, m *Iterator, e *base.Entry, step func() *base.Entry, all []*base.Entry, left func(*base.Entry) bool) {
	t.Helper()
	var got, want []string
	for ; e != nil; e = step() {
		got = append(got, fmt.Sprintf("%q/%d", e.Key, m.Source()))
	}
	for _, e := range all {
		if left(e) {
			want = append(want, fmt.Sprintf("%q/%d", e.Key, e.Seq))
		}
	}
	if !slices.Equal(got, want) || m.Err() != nil {
		t.Fatalf("got %v and %v, want %v", got, m.Err(), want)
	}
}

func TestEntriesComeByKeyAndThenBySource(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		m, all := draw(rng)
		from := keys[rng.IntN(len(keys))]
		wantWalk(t, m, m.SeekGE([]byte(from)), m.Next, all, func(e *base.Entry) bool { return string(e.Key) >= from })
		wantWalk(t, m, m.SeekLT([]byte(from)), m.Prev, backward(all), func(e *base.Entry) bool { return string(e.Key) < from })
		wantWalk(t, m, m.Last(), m.Prev, backward(all), func(*base.Entry) bool { return true })
	}
}

func TestSkipMovesOnlyOlderSources(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		m, all := draw(rng)
		key, after := []byte(keys[1+rng.IntN(len(keys)-1)]), rng.IntN(4)
		outside := func(span base.Range) func(*base.Entry) bool {
			return func(e *base.Entry) bool { return int(e.Seq) <= after || !span.Contains(e.Key) }
		}
		for _, span := range []base.Range{{End: key}, {}} {
			m.SeekGE(nil)
			wantWalk(t, m, m.Skip(after, span), m.Next, all, outside(span))
		}
		m.Last()
		wantWalk(t, m, m.Skip(after, base.Range{Start: key}), m.Prev, backward(all), outside(base.Range{Start: key}))
	}
}

func TestNothingComesPastASourceThatFails(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 500 {
		m, all := draw(rng)
		if len(all) == 0 {
			continue
		}
		bad, seen := rng.IntN(len(all)), 0
		m.Sources[all[bad].Seq].(*list).failAt = all[bad]
		for e := m.SeekGE(nil); e != nil; e = m.Next() {
			seen++
		}
		if seen > bad || !errors.Is(m.Err(), errFault) {
			t.Fatalf("%d entries and %v, with entry %d failing", seen, m.Err(), bad)
		}
	}
}
