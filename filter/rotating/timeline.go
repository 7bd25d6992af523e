package rotating

import (
	"slices"
	"time"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/internal/bloom"
)

// confirmations is how many adds in a row it takes to move the clock back, or ahead by more
// than a span.
const confirmations = 16

// A generation holds the keys of one span of time.
type generation struct {
	keys blocked.Set
	// opened is the start of its span, or the zero time if it has had none. Its memory may be
	// reused a lifetime after that.
	opened time.Time
	// latest is the start of the latest span that a key in it was dated in. Probes see it for a
	// lifetime after that. It is after opened only if some time was wrong.
	latest time.Time
}

// A pendingKey is dated well ahead of the clock. The adds that follow will show whether time has
// jumped, or the date is wrong.
type pendingKey struct {
	hash uint64
	at   time.Time
}

// A timeline says which generation has which span. Probes read it without a lock, so a change is
// made to a copy, which shares the bits. Its clock is the span of the first generation.
type timeline struct {
	generations []generation // the most recently used first; one more than the window has spans
	span        time.Duration
	pending     []pendingKey // fewer than confirmations, in the order of their adds
}

func (t *timeline) clone() *timeline {
	return &timeline{slices.Clone(t.generations), t.span, slices.Clone(t.pending)}
}

func (t *timeline) current() *generation { return &t.generations[0] }

// lifetime is how long after a span opens its last key leaves the window.
func (t *timeline) lifetime() time.Duration { return t.span * time.Duration(len(t.generations)) }

func (t *timeline) covers(g *generation, at time.Time) bool {
	age := at.Sub(g.opened)
	return age >= 0 && age < t.span
}

// find returns the index of the generation whose span has at, or -1.
func (t *timeline) find(at time.Time) int {
	for i := range t.generations {
		if t.covers(&t.generations[i], at) {
			return i
		}
	}
	return -1
}

// spanOf returns the start of the span that has at. Spans lie end to end from the first add on,
// so that a clock which returns to a time finds no gap between them.
func (t *timeline) spanOf(at time.Time) time.Time {
	at = at.Round(0) // without its monotonic reading, the time means the same after decoding
	if t.current().opened.IsZero() {
		return at
	}
	into := at.Sub(t.current().opened) % t.span
	if into < 0 {
		into += t.span
	}
	return at.Add(-into)
}

func (t *timeline) mayContain(h uint64, now time.Time) bool {
	expired := now.Add(-t.lifetime())
	for i := range t.generations {
		if g := &t.generations[i]; g.latest.After(expired) && g.keys.MayContain(h) {
			return true
		}
	}
	for _, p := range t.pending {
		if p.hash == h && now.Sub(p.at) <= t.lifetime()-t.span {
			return true
		}
	}
	return len(t.generations) == 0
}

// live returns the generations that a probe sees at the clock's time.
func (t *timeline) live() (sets []blocked.Set) {
	for _, g := range t.generations {
		if t.current().opened.Sub(g.latest) < t.lifetime() {
			sets = append(sets, g.keys)
		}
	}
	return sets
}

// put adds a key to the current generation, whatever its date.
func (t *timeline) put(h uint64, at time.Time) {
	g := t.current()
	if start := t.spanOf(at); start.After(g.latest) {
		g.latest = start
	}
	g.keys.Add(h)
}

// moveTo sets the clock to at, unless no generation can be had for that time.
func (t *timeline) moveTo(at time.Time) {
	i := t.find(at)
	if i < 0 {
		if i = t.open(t.spanOf(at)); i < 0 {
			return
		}
	}
	g := t.generations[i]
	copy(t.generations[1:i+1], t.generations)
	t.generations[0] = g
}

// open gives the span that begins at start to a generation, and returns its index, or -1.
func (t *timeline) open(start time.Time) int {
	oldest, newest, ahead := 0, 0, 0
	for i, g := range t.generations {
		if !g.opened.After(t.generations[oldest].opened) {
			oldest = i
		}
		if g.opened.After(t.generations[newest].opened) {
			newest = i
		}
		if g.opened.After(start) {
			ahead++
		}
	}
	if g := &t.generations[oldest]; g.opened.IsZero() || start.Sub(g.opened) >= t.lifetime() {
		bloom.ClearAtomic(g.keys.Blocks)
		g.opened, g.latest = start, start
		return oldest
	}
	// None has expired, so the clock has been further ahead than it is now. If most generations
	// are behind it, that was the mistake: one from then takes this span, and keeps its keys.
	if ahead > 0 && ahead <= len(t.generations)/2 {
		t.generations[newest].opened = start
		return newest
	}
	return -1
}

// hold makes a key pending, and confirms the jump if enough keys in a row agree on it.
func (t *timeline) hold(h uint64, at time.Time) {
	t.refute(at)
	t.pending = append(t.pending, pendingKey{h, at})
	if len(t.pending) == confirmations {
		t.confirm()
	}
}

// refute moves into the current generation each pending key that is dated more than a span
// after at, the time of a later add.
func (t *timeline) refute(at time.Time) {
	t.pending = slices.DeleteFunc(t.pending, func(p pendingKey) bool {
		wrong := p.at.Sub(at) > t.span
		if wrong {
			t.put(p.hash, p.at)
		}
		return wrong
	})
}

// confirm moves the clock through the dates of the pending keys, and adds each in its own span.
func (t *timeline) confirm() {
	for _, p := range t.pending {
		t.moveTo(p.at)
		t.put(p.hash, p.at)
	}
	t.pending = nil
}
