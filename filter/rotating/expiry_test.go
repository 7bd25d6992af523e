package rotating

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/winnow/winnow/filter"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func reencode(t *testing.T, f *Filter) *Filter {
	t.Helper()
	data, err := f.MarshalBinary()
	decoded := new(Filter)
	if err := errors.Join(err, decoded.UnmarshalBinary(data)); err != nil {
		t.Fatal(err)
	}
	return decoded
}

// Times are a few nanoseconds, so that every boundary is hit, and the filter is
// roomy enough to have no false positives.
func TestKeysStayForTheWindowAndAtMostASpanMore(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		window := time.Duration(1 + rng.IntN(40))
		spans := 1 + rng.IntN(6)
		f, err := New(200, minRate, window, spans)
		if err != nil {
			t.Fatal(err)
		}
		now := start
		added := map[byte]time.Time{}
		for range 200 {
			key := byte(rng.IntN(30))
			f.Add([]byte{key}, now)
			added[key] = now
			now = now.Add(time.Duration(rng.IntN(1 << rng.IntN(7))))
			if rng.IntN(50) == 0 {
				f = reencode(t, f)
			}
			for key, at := range added {
				age := now.Sub(at)
				in := f.MayContain([]byte{key}, now)
				if age <= window && !in || age >= f.timeline().span*time.Duration(spans+1) && in {
					t.Fatalf("seed %d: window %v in %d spans says %v at age %v", seed, window, spans, in, age)
				}
			}
		}
	}
}

func TestClockGoingBackLosesNothing(t *testing.T) {
	for _, back := range []time.Time{start.Add(-time.Second), start.AddDate(-1, 0, 0), {}} {
		f, err := New(100, 0.001, time.Hour, 2)
		if err != nil {
			t.Fatal(err)
		}
		f.Add([]byte("before"), start)
		f.Add([]byte("after"), back)
		for _, now := range []time.Time{back, start, start.Add(time.Hour)} {
			if !f.MayContain([]byte("before"), now) || !f.MayContain([]byte("after"), now) {
				t.Errorf("back to %v: lost a key at %v", back, now)
			}
		}
	}
}

func TestLimitsOfTheWindow(t *testing.T) {
	for _, c := range []struct {
		window time.Duration
		spans  int
	}{{0, 1}, {-1, 1}, {maxWindow + 1, 1}, {time.Hour, 0}, {time.Hour, maxSpans + 1}} {
		if _, err := New(1, 0.01, c.window, c.spans); !errors.Is(err, filter.ErrInvalid) {
			t.Errorf("%v in %d spans: %v", c.window, c.spans, err)
		}
	}
	for spans := 1; spans <= maxSpans; spans++ {
		f, err := New(1, minRate, maxWindow, spans)
		if err != nil {
			t.Fatal(err)
		}
		if f.Add(nil, start); !reencode(t, f).MayContain(nil, start.Add(maxWindow)) {
			t.Errorf("the longest window in %d spans lost its key", spans)
		}
	}
}
