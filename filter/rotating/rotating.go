// Package rotating is a filter that forgets: "was this key seen in the last day?"
//
// Keys go into generations, each a blocked filter that takes keys for one span
// of time and later expires whole. The caller supplies the time, so it may be
// the clock's or that of the events.
//
// One wrong time does not move the filter's own clock. That follows the adds
// into the next span at once, and anywhere else after 16 of them in a row.
// A key that is dated elsewhere without such a run counts toward the current
// span, and stays as long as that does.
package rotating

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/filter/internal/blocked"
	"github.com/winnow/winnow/filter/internal/keylock"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

const (
	maxSpans  = 64
	maxWindow = 100 * 365 * 24 * time.Hour
	minRate   = 1e-7 // so that each generation's share is above sizing.MinRate
)

// A Filter remembers keys for a window of time. Any number of goroutines may
// use it at once. Only decoding into it must not overlap other calls. The zero
// value is there to be decoded into, and until then may contain every key.
type Filter struct {
	_      [0]func() // not comparable
	shared *shared
	hasher bloom.Hasher
}

type shared struct {
	timeline atomic.Pointer[timeline]
	_        [64]byte // probes read what is above, and adds write what is below

	// elsewhere counts the adds in a row that were late, or in a later span that has a generation.
	elsewhere atomic.Int32
	changing  sync.Mutex    // held to replace the timeline, and to add outside the current span
	testing   keylock.Table // held from the test of a key to its addition, and taken first
}

func newFilter(t *timeline, hasher bloom.Hasher) Filter {
	f := Filter{shared: new(shared), hasher: hasher}
	f.shared.timeline.Store(t)
	return f
}

// New returns a filter that remembers a key for at least window, and at most
// one span longer. The window, of up to 100 years, is cut into 1 to 64 spans:
// more of them forget more punctually, and make probes slower.
//
// The filter meets falsePositiveRate, which must be at least 1e-7, as long as
// no span brings more than keysPerSpan distinct keys.
func New(keysPerSpan int, falsePositiveRate float64, window time.Duration, spans int) (*Filter, error) {
	if err := sizing.Check(keysPerSpan, falsePositiveRate, minRate); err != nil {
		return nil, err
	}
	if window <= 0 || window > maxWindow {
		return nil, fmt.Errorf("%w: the window is %v, and must be positive and at most 100 years", sizing.ErrInvalid, window)
	}
	if spans < 1 || spans > maxSpans {
		return nil, fmt.Errorf("%w: the number of spans is %d, and must be from 1 to %d", sizing.ErrInvalid, spans, maxSpans)
	}
	t := &timeline{generations: make([]generation, spans+1), span: (window-1)/time.Duration(spans) + 1}
	rate := falsePositiveRate / float64(len(t.generations))
	bits := bloom.BitsFor(rate*sizing.Headroom) * float64(keysPerSpan)
	_, err := sizing.Blocks(bits * float64(len(t.generations)))
	for i := 0; err == nil && i < len(t.generations); i++ {
		t.generations[i].keys, err = blocked.New(keysPerSpan, rate)
	}
	if err != nil {
		return nil, err
	}
	return new(newFilter(t, bloom.Hasher{})), nil
}

// NewKeyed is [New] with the secret hash of filter.NewKeyed.
func NewKeyed(keysPerSpan int, falsePositiveRate float64, window time.Duration, spans int, secret [16]byte) (*Filter, error) {
	f, err := New(keysPerSpan, falsePositiveRate, window, spans)
	if err == nil {
		f.hasher = bloom.Keyed(secret)
	}
	return f, err
}

var noGenerations timeline

func (f *Filter) timeline() *timeline {
	if f.shared == nil {
		return &noGenerations
	}
	return f.shared.timeline.Load()
}

// Add records that key was seen at now. Adding it again extends its stay. It
// allocates only when now is outside the current span.
func (f *Filter) Add(key []byte, now time.Time) {
	if f.shared != nil {
		f.shared.add(f.hasher.Sum(key), now)
	}
}

// TestAndAdd is [Filter.Add], and returns what [Filter.MayContain] would have
// said before. Of any number of calls with one key in one window, at most one
// returns false.
func (f *Filter) TestAndAdd(key []byte, now time.Time) (seen bool) {
	if f.shared == nil {
		return true
	}
	h := f.hasher.Sum(key)
	mu := f.shared.testing.For(h)
	mu.Lock()
	defer mu.Unlock()
	seen = f.timeline().mayContain(h, now)
	f.shared.add(h, now)
	return seen
}

func (s *shared) add(h uint64, now time.Time) {
	t := s.timeline.Load()
	if !t.covers(t.current(), now) || len(t.pending) > 0 {
		s.addSlowly(h, now)
		return
	}
	if s.elsewhere.Load() != 0 {
		s.elsewhere.Store(0)
	}
	t.current().keys.Add(h)
}

// addSlowly adds a key that may move the clock, or settle the pending keys.
func (s *shared) addSlowly(h uint64, now time.Time) {
	s.changing.Lock()
	defer s.changing.Unlock()
	t := s.timeline.Load()
	own := t.find(now)
	age := now.Sub(t.current().opened)
	next := age >= t.span && age-t.span < t.span || t.current().opened.IsZero()

	if age > 0 && own < 0 && !next {
		t = t.clone()
		t.hold(h, now)
		s.timeline.Store(t)
		return
	}
	if len(t.pending) > 0 {
		t = t.clone()
		t.refute(t.current().opened)
	}
	switch {
	case own == 0:
		s.elsewhere.Store(0)
		t.current().keys.Add(h)
	case next || s.elsewhere.Add(1) >= confirmations:
		s.elsewhere.Store(0)
		t = t.clone()
		t.moveTo(now)
		t.put(h, now)
	case age > 0:
		t.generations[own].keys.Add(h)
	default: // late
		t.current().keys.Add(h)
	}
	s.timeline.Store(t)
}

// MayContain returns false only if no Add of key had returned in the window
// that ends at now, or at the filter's clock if that is later.
func (f *Filter) MayContain(key []byte, now time.Time) bool {
	return f.timeline().mayContain(f.hasher.Sum(key), now)
}

// Reset empties the filter, and lets the next add set its clock. A key that is
// added meanwhile may be lost.
func (f *Filter) Reset() {
	if f.shared == nil {
		return
	}
	f.shared.changing.Lock()
	defer f.shared.changing.Unlock()
	t := f.timeline().clone()
	for i, g := range t.generations {
		bloom.ClearAtomic(g.keys.Blocks)
		t.generations[i] = generation{keys: g.keys}
	}
	t.pending = nil
	f.shared.timeline.Store(t)
}

// SizeBytes returns the size of the filter's bits, which never changes.
func (f *Filter) SizeBytes() int {
	size := 0
	for _, g := range f.timeline().generations {
		size += g.keys.SizeBytes()
	}
	return size
}

// Occupancy returns the share of the bits that are set in the fullest
// generation, among those that have not expired by the filter's clock. With
// the planned keys it is at most about a half. It reads the whole filter.
func (f *Filter) Occupancy() float64 {
	most := 0.0
	for _, keys := range f.timeline().live() {
		most = max(most, blocked.Occupancy(keys.Blocks))
	}
	return most
}

// FalsePositiveRate returns the chance that an absent key passes, at the time
// of the filter's clock. It reads the whole filter.
func (f *Filter) FalsePositiveRate() float64 { return blocked.AnyRate(f.timeline().live()) }
