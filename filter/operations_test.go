package filter_test

import (
	"math"
	"testing"
)

type testAndAdder interface {
	set
	TestAndAdd(key []byte) bool
}

type resetter interface {
	set
	Reset()
	Occupancy() float64
}

func TestTestAndAddIsAProbeAndThenAnAdd(t *testing.T) {
	const n = 3000
	forKinds(t, without(growingKinds, cuckooKind), func(t *testing.T, k kind) {
		inOne := must(k.make(n, 0.05)).(testAndAdder)
		inTwo := must(k.make(n, 0.05))
		answers := map[bool]int{}
		for i := range n {
			key := textKey(nil, i*i%2003) // many come twice or more
			want := inTwo.MayContain(key)
			inTwo.Add(key)
			if got := inOne.TestAndAdd(key); got != want {
				t.Fatalf("call %d says %v, where MayContain says %v", i, got, want)
			}
			answers[want]++
		}
		if !sameBits(inOne, inTwo) || answers[true] < n/4 || answers[false] < n/4 {
			t.Errorf("the bits differ, or the answers are one-sided: %v", answers)
		}
		if !k.isKeyed() && !k.zero().(testAndAdder).TestAndAdd(nil) {
			t.Error("the zero value knows that a key is new")
		}
	})
}

func TestAResetFilterIsLikeANewOne(t *testing.T) {
	const n = 5000
	forKinds(t, growingKinds, func(t *testing.T, k kind) {
		s := k.filled(n).(resetter)
		fresh := must(k.make(n, 0.01))
		s.Reset()
		if s.Occupancy() != 0 || s.FalsePositiveRate() != 0 || passing(s, textKey, 0, n) != 0 || s.SizeBytes() != fresh.SizeBytes() {
			t.Errorf("occupancy %g, rate %g, %d bytes", s.Occupancy(), s.FalsePositiveRate(), s.SizeBytes())
		}
		fill(s, integerKey, 0, n)
		fill(fresh, integerKey, 0, n)
		if passing(s, integerKey, 0, 10*n) != passing(fresh, integerKey, 0, 10*n) || s.SizeBytes() != fresh.SizeBytes() {
			t.Error("it fills differently")
		}
	})
}

func TestTheReportedRateIsTheMeasuredOne(t *testing.T) {
	const planned = 10_000
	probes := effort(100_000)
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		for _, n := range []int{planned / 2, planned, 3 * planned} {
			if n > planned && k.is(cuckooKind) {
				n = planned + planned/50 // it refuses more
			}
			s := fill(must(k.make(planned, 0.01)), textKey, 0, n)
			hits := float64(passing(s, textKey, -probes, 0))
			want := s.FalsePositiveRate() * float64(probes)
			if math.Abs(hits-want) > 4*math.Sqrt(want)+1 {
				t.Errorf("%d keys: %.0f false positives, predicted %.1f", n, hits, want)
			}
		}
	})
}

func TestOccupancyShowsTooManyKeys(t *testing.T) {
	const planned = 10_000
	forKinds(t, growingKinds, func(t *testing.T, k kind) {
		s := k.filled(planned).(resetter)
		asPlanned := s.Occupancy()
		keys := 3 * planned
		if k.is(cuckooKind) {
			keys = planned + planned/20 // it refuses more, and slowly
		}
		overfull := fill(s, textKey, planned, keys).Occupancy()
		var ok bool
		switch {
		case k.is(cuckooKind):
			ok = asPlanned > 0.9 && asPlanned < 0.92 && overfull > 0.95
		case k.is(scalableKind):
			ok = asPlanned > 0.25 && asPlanned < 0.55 && overfull > 0.25 && overfull < 0.55
		default:
			ok = asPlanned > 0.4 && asPlanned < 0.55 && overfull > 0.8
		}
		if !ok {
			t.Errorf("occupancy %.3f as planned, and %.3f with %d keys", asPlanned, overfull, keys)
		}
	})
}

func TestAZeroValueReportsThatEveryKeyPasses(t *testing.T) {
	forKinds(t, unkeyed(allKinds), func(t *testing.T, k kind) {
		s := k.zero()
		if r, ok := s.(resetter); ok {
			if r.Reset(); r.Occupancy() != 0 {
				t.Errorf("occupancy %g", r.Occupancy())
			}
		}
		if s.FalsePositiveRate() != 1 || !s.MayContain(nil) {
			t.Errorf("rate %g", s.FalsePositiveRate())
		}
	})
}
