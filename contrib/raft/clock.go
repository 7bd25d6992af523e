package winnowraft

import (
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// A clusterClock gives a leader the time for its entries.
//
// That is the time which the clocks of a majority have reached, so a minority's cannot end a lease
// early. It never goes back or stands still: if it is ahead of those clocks, it runs a sixteenth
// slow until they catch up.
type clusterClock struct {
	mu   sync.Mutex
	last time.Time // the cluster's
	at   time.Time // when that was, by the monotonic clock
}

// next takes the time of the state, and the clocks that are known of so many voters.
func (c *clusterClock) next(applied int64, clocks []time.Time, voters int) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, next := time.Now(), time.UnixMilli(applied)
	if !c.at.IsZero() {
		elapsed := now.Sub(c.at)
		next = latest(next, c.last.Add(elapsed-elapsed/16))
	}
	if majority := voters/2 + 1; len(clocks) >= majority {
		slices.SortFunc(clocks, time.Time.Compare)
		next = latest(next, clocks[len(clocks)-majority])
	}
	c.last, c.at = next, now
	return next.UnixMilli()
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// now returns the cluster's time, in Unix milliseconds.
func (n *Node) now() int64 {
	all := n.voters()
	clocks := make([]time.Time, 0, len(all))
	for _, s := range all {
		// An old report still serves: without it a leader that has just been elected could not tell the time.
		if r, _ := n.network.report(s.ID); time.Since(r.at) < n.cfg.timeout(MaxWriteSize) {
			clocks = append(clocks, r.clock.Round(0).Add(time.Since(r.at)))
		}
	}
	p, _ := n.machine.position()
	return n.clock.next(p.time, clocks, len(all))
}

func (n *Node) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(members(n.raft)), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}
