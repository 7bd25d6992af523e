package model

import (
	"bytes"
	"slices"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// A cursor is an open iterator and the entries that it should go over.
type cursor struct {
	*winnow.Iterator
	entries []winnow.Entry
	at      int
	step    int // -1 under Reverse
	moved   bool
}

func newCursor(t *rapid.T, s sight, r winnow.Range) *cursor {
	if rapid.Bool().Draw(t, "reverse") {
		return &cursor{s.NewIterator(r, winnow.Reverse()), s.model.Scan(r, s.time), -1, -1, false}
	}
	return &cursor{s.NewIterator(r), s.model.Scan(r, s.time), -1, +1, false}
}

func (c *cursor) valid() bool { return c.at >= 0 && c.at < len(c.entries) }

func (c *cursor) move(t *rapid.T) {
	ends := map[int]int{+1: 0, -1: len(c.entries) - 1}
	seek := func(key []byte) int {
		i, _ := slices.BinarySearchFunc(c.entries, key, func(e winnow.Entry, k []byte) int { return bytes.Compare(e.Key, k) })
		return i
	}
	var ok bool
	switch move := rapid.IntRange(0, 9).Draw(t, "move"); {
	case move == 6:
		ok = c.First()
		c.at = ends[c.step]
	case move == 7:
		ok = c.Last()
		c.at = ends[-c.step]
	case move == 8 || !c.valid() && move < 3:
		key := drawKey(t)
		ok = c.SeekGE(key)
		c.at = seek(key)
	case move == 9 || !c.valid() && move < 5:
		key := drawKey(t)
		ok = c.SeekLT(key)
		c.at = seek(key) - 1
	case !c.moved && move == 5:
		ok = c.Next()
		c.at = ends[c.step]
	case !c.valid():
		ok = c.Next() || c.Prev()
	case move%2 == 0:
		ok = c.Next()
		c.at += c.step
	default:
		ok = c.Prev()
		c.at -= c.step
	}
	c.moved = true
	if Must(t, c.Err()); ok != c.valid() || ok != c.Valid() {
		t.Fatalf("the move returned %v at %d of %d", ok, c.at, len(c.entries))
	}
	if ok {
		WantEntries(t, []winnow.Entry{{Key: c.Key(), Value: c.Value(), Expiry: c.Expiry()}}, c.entries[c.at:c.at+1])
	}
}

func (m *machine) Iterate(t *rapid.T) {
	if len(m.cursors) == 0 || rapid.IntRange(0, 2).Draw(t, "new") == 0 {
		r := rapid.SampledFrom([]winnow.Range{{}, drawRange(t)}).Draw(t, "range")
		m.cursors = append(m.cursors, newCursor(t, m.drawSight(t), r))
	}
	c := rapid.SampledFrom(m.cursors).Draw(t, "cursor")
	for range rapid.IntRange(1, 25).Draw(t, "moves") {
		c.move(t)
	}
	if len(m.cursors) > 3 {
		Must(t, m.cursors[0].Close())
		m.cursors = m.cursors[1:]
	}
}
