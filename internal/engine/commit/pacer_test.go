package commit

import (
	"testing"
	"time"
)

// slowDisk plays a writer, who could fill a memtable in 100 ms, against a flusher that
// takes flushTime for one. It returns the longest wait of a write and the time it all took.
func slowDisk(flushTime time.Duration, memtables int) (longest, took time.Duration) {
	var p pacer
	start := time.Unix(0, 0)
	now, flushed := start, start
	for range memtables {
		for step := range paceSteps {
			for range 8 { // writes; after a pause, the next one asks again
				now = now.Add(100 * time.Millisecond / paceSteps / 8)
				pause := p.pause(now, float64(step+1)/paceSteps, now.Before(flushed), 0)
				now, longest = now.Add(pause), max(longest, pause)
			}
		}
		stall := max(flushed.Sub(now), 0)
		now, longest = now.Add(stall), max(longest, stall)
		flushed = now.Add(flushTime)
	}
	return longest, now.Sub(start)
}

func TestSlowFlushesBringShortPausesAndNoLoss(t *testing.T) {
	for _, flushTime := range []time.Duration{200 * time.Millisecond, time.Second, 5 * time.Second} {
		longest, took := slowDisk(flushTime, 10)
		if longest > maxPause || took > 10*flushTime*5/4 {
			t.Errorf("with flushes of %v, a write waited %v and ten memtables took %v", flushTime, longest, took)
		}
	}
}

func TestWriterIsNotPausedWhileFlushesKeepUp(t *testing.T) {
	if longest, _ := slowDisk(45*time.Millisecond, 10); longest > 0 {
		t.Errorf("a write waited %v", longest)
	}
}

func TestPausesGrowWithLevel0AndEndWhenItShrinks(t *testing.T) {
	var p pacer
	now := time.Unix(0, 0)
	fill := func(runs int) (paused time.Duration) {
		for step := range paceSteps {
			pause := p.pause(now, float64(step)/paceSteps, false, runs)
			now, paused = now.Add(time.Millisecond+pause), paused+pause
			if pause > maxPause {
				t.Fatalf("a pause of %v", pause)
			}
		}
		return paused
	}
	var before time.Duration
	for runs := range stopRuns {
		paused := fill(runs)
		if paused < before || runs < slowRuns && paused > 0 || runs > slowRuns+1 && paused == 0 {
			t.Errorf("pauses of %v at %d runs, after %v", paused, runs, before)
		}
		before = paused
	}
	if after := fill(2); before < time.Second || after > 0 {
		t.Errorf("pauses of %v just before the stop, and %v once compaction has caught up", before, after)
	}
}
