package commit

import "time"

const (
	// Writers begin to slow at slowRuns runs in level 0, and stop at stopRuns.
	slowRuns = 12
	stopRuns = 32
	// paceSteps is how many times the pacer is consulted while a memtable fills.
	paceSteps = 256

	minPause = time.Millisecond
	maxPause = 100 * time.Millisecond
)

// The pacer slows writers as they use up the room that background work has left them,
// so that they meet many short pauses instead of one long one.
type pacer struct {
	flush, compaction pressureDelay
	owed              time.Duration
}

// pause returns how long to hold up writes. The active memtable has the given
// fullness, last says that no other can be started before a flush ends, and level 0 has runs.
func (p *pacer) pause(now time.Time, fullness float64, last bool, runs int) time.Duration {
	flush := 0.0
	if last {
		flush = 2*fullness - 1
	}
	compaction := (float64(runs-slowRuns) + fullness) / (stopRuns - slowRuns + 1)
	p.owed += p.flush.delay(now, flush) + p.compaction.delay(now, compaction)
	if flush <= 0 && compaction <= 0 {
		p.owed = 0
	}
	if p.owed < minPause {
		return 0
	}
	pause := min(max(p.owed/8, minPause), maxPause)
	p.owed -= pause
	return pause
}

// A pressureDelay turns pressure, from 0 to 1, into delay. Nobody knows how fast the disk is, but
// work that has taken long will likely take long yet. So the delay for each step is in
// proportion to how long the pressure has lasted, and grows as the room runs out.
type pressureDelay struct {
	since time.Time // when the pressure began, or last eased
	peak  float64
}

func (b *pressureDelay) delay(now time.Time, pressure float64) time.Duration {
	// A memtable that has filled takes a moment to become a run, which is no easing.
	const slack = 3.5 / (stopRuns - slowRuns)
	pressure = min(pressure, 0.99)
	if pressure <= 0 || b.peak <= 0 || pressure < b.peak-slack {
		b.since, b.peak = now, pressure
	}
	if pressure <= b.peak {
		return 0
	}
	step := pressure - b.peak
	b.peak = pressure
	// A writer that is slow anyway must not pay for the time that it took.
	lasted := min(now.Sub(b.since), 10*time.Second)
	return time.Duration(float64(lasted) * step * 2 * pressure / (1 - pressure))
}
