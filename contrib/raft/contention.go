package winnowraft

import (
	"context"
	"hash/crc32"
	"sync"
	"time"
)

// patience is how often a transaction loses before others give way to it.
const patience = 3

// contention keeps transactions that conflict from wasting the log, and from starving each other.
// It only ever delays one, and knows it by the first key that it read.
type contention [256]contended

type contended struct {
	mu      sync.Mutex
	turn    chan struct{} // held by the one loser on this node that may try again
	losses  uint64        // of the transaction, on any node, that has lost most and not won since
	lostAt  time.Time
	settled chan struct{} // closed when that wins
}

// of returns nil for a transaction that read nothing.
func (c *contention) of(reads []*step) *contended {
	if len(reads) == 0 {
		return nil
	}
	return &c[crc32.Checksum(reads[0].key, castagnoli)%uint32(len(c))]
}

// observe sees the transactions of every node, as they are applied. Without it those of the leader,
// which reach the log sooner, would always win.
func (c *contention) observe(p proposal, outcomes []outcome) {
	for i, o := range outcomes[:min(len(outcomes), len(p.requests))] {
		if r := p.requests[i]; r.losses+1 >= patience && len(r.checks) > 0 {
			c.of([]*step{&r.checks[0]}).record(r.losses, o == outcomeUnmet)
		}
	}
}

func (c *contended) record(losses uint64, lost bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case lost && (losses >= c.losses || time.Since(c.lostAt) > time.Second):
		if c.losses, c.lostAt = losses+1, time.Now(); c.settled == nil {
			c.settled = make(chan struct{})
		}
	case !lost && losses >= c.losses && c.settled != nil:
		close(c.settled)
		c.losses, c.settled = 0, nil
	}
}

// giveWay waits for a transaction that has lost more often, until it wins or limit has passed since it lost.
func (c *contended) giveWay(ctx context.Context, losses uint64, limit time.Duration) {
	if c == nil {
		return
	}
	c.mu.Lock()
	behind, left, settled := losses < c.losses, limit-time.Since(c.lostAt), c.settled
	c.mu.Unlock()
	if behind && left > 0 {
		select {
		case <-settled:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

// maxTurnWait keeps a slow function, or an Update inside another, from holding up the rest for good.
const maxTurnWait = 5 * time.Second

// take reports whether it got the turn, which the caller then releases.
func (c *contended) take(ctx context.Context) bool {
	c.mu.Lock()
	if c.turn == nil {
		c.turn = make(chan struct{}, 1)
	}
	c.mu.Unlock()
	select {
	case c.turn <- struct{}{}:
		return true
	case <-time.After(maxTurnWait):
	case <-ctx.Done():
	}
	return false
}

func (c *contended) release() { <-c.turn }
