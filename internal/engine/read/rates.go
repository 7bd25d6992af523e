package read

import (
	"sync"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/manifest"
)

// A level's false positives are compared with the model each time a stripe has counted
// this many more, and are worth a warning at this many times the expected rate.
const (
	rateCheckEvery = 256
	alarmingFactor = 5
)

// rateAlarm remembers each level's last comparison.
type rateAlarm struct {
	mu      sync.Mutex // guards what follows
	checked [manifest.Levels]metrics.FilterCounts
	alarmed [manifest.Levels]bool
}

// countMaybe counts a filter's maybe, now that the table has given the truth.
func (r *Reader) countMaybe(stats *metrics.Stripe, level int, right bool) {
	if counts := &stats.Levels[level]; right {
		counts.Passes.Add(1)
	} else if counts.FalsePositives.Add(1)%rateCheckEvery == 0 {
		r.checkRate(level)
	}
}

// checkRate warns when a level's rate since the last check goes far above the model's.
func (r *Reader) checkRate(level int) {
	a := &r.rates
	if !a.mu.TryLock() {
		return
	}
	defer a.mu.Unlock()
	now, before := r.parts.Counters.Level(level), a.checked[level]
	wrong := now.FalsePositives - before.FalsePositives
	if wrong < rateCheckEvery/2 {
		return
	}
	var expected float64
	for _, k := range r.parts.Tree.Peek().Keyspaces.All {
		for _, run := range k.Version.Level(level) {
			expected = max(expected, compaction.Rate(run.Tables))
		}
	}
	observed := float64(wrong) / float64(wrong+now.Skips-before.Skips)
	alarming := expected > 0 && observed > alarmingFactor*expected
	if alarming && !a.alarmed[level] {
		r.parts.Logger.Warn("filters pass far more absent keys than they should: the same few are looked up again and again, "+
			"or somebody chooses them (see FilterOptions.Keyed)", "level", level, "observed", observed, "expected", expected)
	}
	a.checked[level] = now
	a.alarmed[level] = alarming
}
