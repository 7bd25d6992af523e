package dbbench

import (
	"slices"
	"testing"
	"time"
)

func TestAStallCountsAgainstEveryCallThatFellDueDuringIt(t *testing.T) {
	const ms = time.Millisecond
	var ops int64
	pace := newPacer(&ops, 200, 2) // a call every 10 ms on each thread
	longAgo := time.Now().Add(-time.Hour)
	var got []time.Duration
	for _, service := range []time.Duration{ms, 35 * ms, ms, ms, ms, ms} {
		if !pace.wait(t.Context(), longAgo) {
			t.Fatal("a call that was due had to wait")
		}
		ops++
		got = append(got, pace.latency(service))
	}
	if want := []time.Duration{ms, 35 * ms, 26 * ms, 17 * ms, 8 * ms, ms}; !slices.Equal(got, want) {
		t.Errorf("latencies %v, want %v", got, want)
	}
}

func TestATimelineStaysShortAndEndsWithTheTotal(t *testing.T) {
	line := timeline{interval: time.Second}
	var now time.Duration
	for now < 100*time.Hour {
		now += line.interval
		line.add(now.Seconds(), int64(now.Seconds()))
	}
	samples := line.end(now.Seconds()+1, int64(now.Seconds())+1)
	if n := len(samples); n < maxSamples/2 || n > maxSamples || samples[n-1].Seconds != now.Seconds()+1 {
		t.Fatalf("%d samples, ending with %+v", n, samples[n-1])
	}
	for i, s := range samples[:len(samples)-1] {
		if want := float64(i+1) * line.interval.Seconds(); s.Seconds != want || s.Operations != int64(want) {
			t.Fatalf("sample %d is %+v, want it at %v s", i, s, want)
		}
	}
}
