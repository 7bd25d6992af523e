package rotating

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	perHour = 1000
	rate    = 0.001
	day     = 24 * time.Hour
	year    = 365 * day
)

// A stream gives fresh keys to a filter that remembers a day, and notes when each came.
type stream struct {
	t       *testing.T
	f       *Filter
	perHour int
	now     time.Time
	times   []time.Time // by key
	others  uint64      // keys that were given another date
}

func newStream(t *testing.T) *stream {
	if testing.Short() {
		t.Skip("it takes days of keys")
	}
	f, err := New(perHour, rate, day, 24)
	if err != nil {
		t.Fatal(err)
	}
	return &stream{t: t, f: f, perHour: perHour, now: start}
}

func numbered(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// run adds keys for some hours, and returns how many were called seen. It calls between after each.
func (s *stream) run(hours float64, between func()) (seen int) {
	for range int(hours * float64(s.perHour)) {
		if s.f.TestAndAdd(numbered(uint64(len(s.times))), s.now) {
			seen++
		}
		s.times = append(s.times, s.now)
		s.now = s.now.Add(time.Hour / time.Duration(s.perHour))
		if between != nil {
			between()
		}
	}
	return seen
}

// addAt adds n keys that are dated off from the stream, and checks that the filter has them.
func (s *stream) addAt(off time.Duration, n int) {
	s.t.Helper()
	for range n {
		s.others++
		key := numbered(-s.others)
		if s.f.Add(key, s.now.Add(off)); !s.f.MayContain(key, s.now.Add(off)) {
			s.t.Fatalf("a key that is dated %v off is not there", off)
		}
	}
}

func (s *stream) wantRate(what string, count, of int) {
	s.t.Helper()
	if allowed := rate * float64(of); float64(count) > allowed+4*math.Sqrt(allowed) {
		s.t.Errorf("%d of %d %s pass, where the rate allows %.0f", count, of, what, allowed)
	}
}

// check wants every key up to the age of kept, and no more than the rate of those from the age of gone.
func (s *stream) check(kept, gone time.Duration) {
	s.t.Helper()
	var old, passed int
	for i, at := range s.times {
		age := s.now.Sub(at)
		in := s.f.MayContain(numbered(uint64(i)), s.now)
		if age <= kept && !in {
			s.t.Fatalf("lost a key at the age of %v", age)
		}
		if age >= gone {
			old++
			if in {
				passed++
			}
		}
	}
	s.wantRate("expired keys", passed, old)
}

// goOn runs for some hours, and checks the rate all through and the window now and then.
func (s *stream) goOn(hours int, gone time.Duration, between func()) {
	s.t.Helper()
	seen := 0
	for range hours / 6 {
		seen += s.run(6, between)
		s.check(day, gone)
	}
	s.wantRate("fresh keys", seen, hours*s.perHour)
	if got := s.f.FalsePositiveRate(); got > 1.1*rate {
		s.t.Errorf("the filter reports a rate of %g", got)
	}
}

func TestAKeyDatedAheadChangesNothingForTheOthers(t *testing.T) {
	for _, ahead := range []time.Duration{3 * time.Hour, 30 * time.Hour, year, math.MaxInt64} {
		s := newStream(t)
		s.run(26.5, nil)
		s.addAt(ahead, 1)
		s.run(0.1, nil)
		s.f = reencode(t, s.f)
		s.goOn(30, 25*time.Hour, nil)
	}
}

func TestAKeyDatedAheadIsThereAtItsDateAllThroughTheWindow(t *testing.T) {
	s := newStream(t)
	s.run(1.5, nil)
	date := s.now.Add(year)
	s.f.Add([]byte("ahead"), date)
	s.run(24, nil)
	if f := reencode(t, s.f); !f.MayContain([]byte("ahead"), date) || !f.MayContain([]byte("ahead"), s.now) {
		t.Error("the key is lost")
	}
}

func TestASteadyShareOfRandomDatesChangesNothingForTheOthers(t *testing.T) {
	s := newStream(t)
	s.perHour = perHour * 3 / 4
	s.run(0.1, nil)
	rng := rand.New(rand.NewPCG(1, 1))
	s.goOn(36, 25*time.Hour, func() {
		for rng.IntN(5) == 0 {
			s.addAt(time.Duration(rng.Int64N(int64(20*year)))-10*year, 1)
		}
	})
}

// A run of wrong dates cannot be told from a real gap. It costs the oldest span, and the few keys
// that bring the clock back stay for up to a second window.
func TestTheClockComesBackFromARunOfWrongDates(t *testing.T) {
	for name, c := range map[string]struct {
		before float64 // hours
		ahead  time.Duration
		n      int
	}{
		"the first key":    {0, year, 1},
		"a run":            {26.5, year, 2 * confirmations},
		"in the next span": {26.5, 80 * time.Minute, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t)
			s.perHour = perHour - 50
			s.run(c.before, nil)
			s.addAt(c.ahead, c.n)
			s.f = reencode(t, s.f)
			s.run(0.1, nil)
			s.check(23*time.Hour, 25*time.Hour)
			s.goOn(54, 50*time.Hour, nil)
			s.check(day, 25*time.Hour)
		})
	}
}

func TestARunOfOldDatesLosesNoLiveKey(t *testing.T) {
	for _, hours := range []float64{3.5, 26.5} {
		s := newStream(t)
		s.perHour = perHour / 2
		s.run(hours, nil)
		for back := 60 * time.Hour; back > 0; back -= 2 * time.Hour {
			s.addAt(-back, confirmations+1)
		}
		s.goOn(30, 30*time.Hour, nil)
	}
}

func TestARealGapForgetsWhatCameBefore(t *testing.T) {
	s := newStream(t)
	s.run(26.5, nil)
	s.now = s.now.Add(year)
	for range confirmations + 1 { // while the gap is in doubt, and just after
		s.run(1.0/perHour, nil)
		s.check(day, 25*time.Hour)
	}
	s.goOn(30, 25*time.Hour, nil)
}

func TestTimesMayStartAtTheZeroTime(t *testing.T) {
	s := newStream(t)
	s.now = time.Time{}
	s.goOn(30, 25*time.Hour, nil)
}

func TestTooMuchTrafficShows(t *testing.T) {
	s := newStream(t)
	s.run(24, nil)
	if got := s.f.Occupancy(); got > 0.5 {
		t.Errorf("occupancy %g as planned", got)
	}
	s.perHour *= 3
	s.run(25, nil)
	measured := float64(s.run(1, nil)) / float64(s.perHour)
	if got := s.f.FalsePositiveRate(); s.f.Occupancy() < 0.65 || got < 0.1 || math.Abs(got-measured) > 4*math.Sqrt(got/float64(s.perHour)) {
		t.Errorf("occupancy %g and rate %g, where %g of fresh keys were called seen", s.f.Occupancy(), got, measured)
	}
}
