package prefixes

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

const (
	// maxDoubts is how many windows in a row a costly rule is kept for, though they do not call for it.
	maxDoubts = 3
	// trustedKeys is how many keys pass unexamined after a window that has confirmed the rules.
	trustedKeys = 8 * windowKeys
)

// A Finder chooses rules for keys, and reports the prefixes that those give them. It keeps its
// buffers from one table to the next.
type Finder struct {
	// Hint, if not nil, returns the rules that older tables have for a key. A table may have too
	// few keys of each group to show them.
	Hint func(key []byte) []base.PrefixRule

	bitsPerKey float64
	report     func(prefix []byte)

	rules   []base.PrefixRule // of the present region
	lengths [maxRules]int     // of the last prefix that each has given, or 0
	doubts  int

	// While the rules are trusted the window is empty, and keys are not copied. A branch that is
	// shallower than any in the windows that confirmed them may begin keys of another shape.
	trusted    int // keys to go
	shallowest int
	shared     int // by the last key and the one before it

	window window
	survey survey

	fences  [][]byte
	regions [][]base.PrefixRule
}

// Reset begins a table whose prefixes may take so many bits for each of its keys. A prefix is
// valid only during the call that reports it, and may be reported again.
func (f *Finder) Reset(bitsPerKey float64, report func(prefix []byte)) {
	f.bitsPerKey = bitsPerKey
	f.report = report
	f.trusted = 0
	f.rules, f.fences, f.regions = nil, nil, nil
	f.window.clear()
}

// Add takes the next key, and the one before it if there was one. Keys ascend.
func (f *Finder) Add(last, key []byte) {
	last, key = last[:min(len(last), maxLen)], key[:min(len(key), maxLen)]
	shared := base.SharedLen(last, key)
	if shared == len(key) { // it has no prefix that the last one lacks
		return
	}
	if shared == 0 && f.window.oneShape() { // a window of two shapes would give each the other's rules too
		f.endWindow()
	}
	if f.trusted > 0 {
		if f.trusted--; f.trusted > 0 && shared >= f.shallowest {
			if f.shared = shared; len(f.rules) > 0 {
				f.apply(key, shared)
			}
			return
		}
		f.trusted = 0
		f.window.add(last, f.shared)
	}
	if f.window.add(key, shared); f.window.full() {
		f.endWindow()
	}
}

// Finish reports the last prefixes, and returns the regions.
func (f *Finder) Finish() Regions {
	if f.window.n > 1 {
		f.endWindow()
	}
	return Regions{base.NewFences(f.fences), f.regions}
}

// apply reports the prefixes of key that are longer than what it shares with the key before it.
func (f *Finder) apply(key []byte, shared int) {
	for i, rule := range f.rules {
		switch {
		case rule.Count == 0:
			for at := shared; at < len(key); at++ {
				if key[at] == rule.Separator {
					f.report(key[:at+1])
				}
			}
		case f.lengths[i] == 0 || f.lengths[i] > shared:
			prefix := rule.Of(key)
			if f.lengths[i] = len(prefix); prefix != nil {
				f.report(prefix)
			}
		}
	}
}

func (f *Finder) endWindow() {
	w, s := &f.window, &f.survey
	s.take(w)
	budget := int(f.bitsPerKey * float64(w.n))
	if wanted := s.choose(f.rules, s.hinted(f.Hint, budget), budget); len(f.regions) == 0 || !f.keeps(wanted, budget) {
		f.beginRegion(wanted)
	} else if s.shallowest < f.shallowest {
		f.shallowest = s.shallowest
	} else if f.doubts == 0 {
		f.trusted = trustedKeys
	}
	for i := 1; i < w.n && len(f.rules) > 0; i++ {
		f.apply(w.key(i), int(w.shared[i]))
	}
	last := w.key(w.n - 1)
	f.shared = int(w.shared[w.n-1])
	if w.clear(); f.trusted == 0 {
		w.add(last, f.shared)
	}
}

// beginRegion starts at the window's first key, which the last window may have had too.
func (f *Finder) beginRegion(wanted []candidate) {
	first := f.window.key(0)
	if len(f.regions) > 0 {
		f.fences = append(f.fences, bytes.Clone(first[:int(f.window.shared[0])+1]))
	}
	f.rules = make([]base.PrefixRule, len(wanted))
	for i, c := range wanted {
		f.rules[i] = c.rule
	}
	f.regions = append(f.regions, f.rules)
	f.doubts = 0
	f.shallowest = maxLen
	clear(f.lengths[:])
	f.apply(first, 0)
}

// keeps reports whether the present rules serve a window that calls for the wanted ones. One
// window is a small sample, and each change of rules costs a fence.
func (f *Finder) keeps(wanted []candidate, budget int) bool {
	for _, c := range wanted {
		if !slices.Contains(f.rules, c.rule) {
			return false
		}
		budget -= c.groups * MinBits
	}
	doubtful := false
	for _, rule := range f.rules {
		if !includes(wanted, rule) {
			groups := f.window.measure(rule).groups
			budget -= groups * MinBits
			doubtful = doubtful || groups > fewGroups
		}
	}
	if f.doubts++; !doubtful {
		f.doubts = 0
	}
	return f.doubts == 0 || f.doubts <= maxDoubts && budget >= 0
}
