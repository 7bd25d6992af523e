package tree

import (
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/base"
)

// maxStepBack is the longest step back, in milliseconds, that the clock rides out.
const maxStepBack = 60_000

// A Clock gives the time for expiry, in Unix milliseconds. When its source steps back a little,
// it stands still, so that expired keys stay expired. A long step means that the source was wrong
// before, and the clock follows it.
type Clock struct {
	source func() time.Time
	logger *slog.Logger
	latest atomic.Int64
}

// NewClock returns a clock that follows source, or the system's if that is nil.
func NewClock(source func() time.Time, logger *slog.Logger) *Clock {
	if source == nil {
		source = time.Now
	}
	c := &Clock{source: source, logger: logger}
	c.latest.Store(math.MinInt64)
	return c
}

// Now asks the source, which is the user's code and may panic. The caller holds no lock.
func (c *Clock) Now() int64 {
	for {
		// The source is read second, so a goroutine that is merely slow sees no step back.
		latest := c.latest.Load()
		now := min(c.source().UnixMilli(), base.Never-1)
		switch {
		case now <= latest && latest <= now+maxStepBack:
			return latest
		case !c.latest.CompareAndSwap(latest, now):
			continue
		case now < latest:
			c.logger.Warn("the clock stepped far back, and expiry now follows it",
				"from", time.UnixMilli(latest), "to", time.UnixMilli(now))
		}
		return now
	}
}

// NowOrLatest is Now for background work, where no caller could recover from a panic.
func (c *Clock) NowOrLatest() (now int64) {
	defer func() {
		if cause := recover(); cause != nil {
			c.logger.Error("Options.Now panicked", "panic", cause)
			now = c.Latest()
		}
	}()
	return c.Now()
}

// Latest returns what Now last did, without asking the source.
func (c *Clock) Latest() int64 { return c.latest.Load() }
