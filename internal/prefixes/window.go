package prefixes

import (
	"bytes"
	"iter"

	"github.com/winnow/winnow/internal/base"
)

const (
	windowKeys  = 1024
	windowBytes = 64 << 10
)

// A window is a copy of some consecutive keys, each cut to maxLen, and all different.
//
// It begins with the last key that came before it, so that the gap after that key lies inside
// it. However large a group is, the window in which it ends sees what tells it from the next.
type window struct {
	n      int
	data   []byte
	ends   [windowKeys + 1]uint32 // key i is data[ends[i]:ends[i+1]]
	shared [windowKeys]uint8      // how many bytes each key shares with the one before it
}

func (w *window) key(i int) []byte { return w.data[w.ends[i]:w.ends[i+1]] }

func (w *window) full() bool { return w.n == windowKeys || len(w.data) >= windowBytes }

// oneShape reports whether the window has enough keys to be judged, and they begin alike.
func (w *window) oneShape() bool {
	const sameBytes = 3 // more than hashes share
	return w.n >= windowKeys/16 && base.SharedLen(w.key(1), w.key(w.n-1)) >= sameBytes
}

func (w *window) clear() {
	w.n = 0
	w.data = w.data[:0]
}

func (w *window) add(key []byte, shared int) {
	w.data = append(w.data, key...)
	w.shared[w.n] = uint8(shared)
	w.n++
	w.ends[w.n] = uint32(len(w.data))
}

// A group is the keys that have one prefix under some rule.
type group struct {
	prefix      []byte
	first, keys int
}

func (w *window) groups(rule base.PrefixRule) iter.Seq[group] {
	return func(yield func(group) bool) {
		shared := w.shared[:w.n]
		for i := 0; i < len(shared); {
			first := i
			prefix := rule.Of(w.key(i))
			if i++; prefix == nil {
				continue
			}
			for i < len(shared) && int(shared[i]) >= len(prefix) {
				i++
			}
			if !yield(group{prefix, first, i - first}) {
				return
			}
		}
	}
}

// A candidate is a rule, and what it makes of a window.
type candidate struct {
	rule    base.PrefixRule
	groups  int
	repeats int  // keys that have the prefix of the key before them
	largest int  // the most keys in a group
	stretch int  // keys from the first that has a prefix to the last
	ragged  bool // its prefixes differ in length
}

func (w *window) measure(rule base.PrefixRule) candidate {
	c := candidate{rule: rule}
	if rule.Count == 0 {
		c.groups = bytes.Count(w.key(0), []byte{rule.Separator})
		for i := 1; i < w.n; i++ {
			c.groups += bytes.Count(w.key(i)[w.shared[i]:], []byte{rule.Separator})
		}
		return c
	}
	var first group
	for g := range w.groups(rule) {
		if c.groups == 0 {
			first = g
		}
		c.ragged = c.ragged || len(g.prefix) != len(first.prefix)
		c.groups++
		c.repeats += g.keys - 1
		c.largest = max(c.largest, g.keys)
		c.stretch = g.first + g.keys - first.first
	}
	return c
}
