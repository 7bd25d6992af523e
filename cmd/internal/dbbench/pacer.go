package dbbench

import (
	"context"
	"time"
)

// A pacer holds one thread to a fixed schedule, and corrects its latencies for coordinated omission.
//
// A thread that is stuck in one call does not make the calls that fall due meanwhile, whereas real
// clients would make them and wait. So a call's latency runs from when it was due. It is worked out
// from the measured service times, as for a queue with one server, and not read off the clock:
// a sleep can overrun by a millisecond, and that is no fault of the store's.
type pacer struct {
	done        *int64  // the operations or bytes so far
	nanosEach   float64 // the time that the schedule gives to one of them
	due, freeAt time.Duration
}

// newPacer returns the pacer for one of several threads that share a rate, or nil if there is no rate.
func newPacer(done *int64, perSecond, threads int64) *pacer {
	if perSecond == 0 {
		return nil
	}
	return &pacer{done: done, nanosEach: 1e9 * float64(threads) / float64(perSecond)}
}

// wait returns true when the next call is due, or false if ctx ends first.
func (p *pacer) wait(ctx context.Context, began time.Time) bool {
	const never = 1 << 62
	p.due = time.Duration(min(float64(*p.done)*p.nanosEach, never))
	early := p.due - time.Since(began)
	if early <= 0 {
		return true
	}
	select {
	case <-time.After(early):
		return true
	case <-ctx.Done():
		return false
	}
}

// latency returns the time from when the call was due until it would have ended.
func (p *pacer) latency(service time.Duration) time.Duration {
	p.freeAt = max(p.freeAt, p.due) + service
	return p.freeAt - p.due
}
