package commit

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/base"
)

// MaxYield is the longest that a write waits for claims. The holder's own function may be the
// one that waits.
const MaxYield = 5 * time.Second

// A Claim gives a transaction that keeps losing precedence on the keys that it reads. Writes to
// those keys wait until it ends or its deadline passes, unless they have an earlier claim. Other
// writes go on.
type Claim struct {
	claims *claims
	ended  chan struct{}

	// claims.mu guards these.
	keys     Keys
	deadline time.Time
}

type claims struct {
	count atomic.Int32
	mu    sync.Mutex
	list  []*Claim // oldest first
}

func (cs *claims) any() bool { return cs.count.Load() > 0 }

// NewClaim returns a claim on no key yet.
func (c *Committer) NewClaim() *Claim {
	cs := &c.claims
	claim := &Claim{claims: cs, ended: make(chan struct{})}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.list = append(cs.list, claim)
	cs.count.Add(1)
	return claim
}

// Renew claims keys for one more attempt, which may take so long. It first waits for earlier claims
// on any of them.
func (c *Committer) Renew(ctx context.Context, claim *Claim, keys Keys, patience time.Duration) error {
	claim.set(keys, MaxYield)
	err := c.waitBehind(ctx, claim, keys.overlaps)
	claim.set(keys, patience)
	return err
}

func (claim *Claim) set(keys Keys, patience time.Duration) {
	claim.claims.mu.Lock()
	defer claim.claims.mu.Unlock()
	claim.keys = keys
	claim.deadline = time.Now().Add(patience)
}

// End ends the claim, which may be nil or have ended.
func (claim *Claim) End() {
	if claim == nil {
		return
	}
	cs := claim.claims
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if i := slices.Index(cs.list, claim); i >= 0 {
		cs.list = slices.Delete(cs.list, i, i+1)
		cs.count.Add(-1)
		close(claim.ended)
	}
}

// yield waits for the claims that go before a write.
func (c *Committer) yield(ctx context.Context, mine *Claim, operations []byte) error {
	return c.waitBehind(ctx, mine, func(keys Keys) bool { return keys.touchedBy(operations) })
}

// waitBehind waits for the claims on disputed keys that are older than mine or, if that is nil, than the call.
func (c *Committer) waitBehind(ctx context.Context, mine *Claim, disputed func(Keys) bool) error {
	cs, giveUp := &c.claims, time.Now().Add(MaxYield)
	cs.mu.Lock()
	ahead := cs.list
	if i := slices.Index(ahead, mine); i >= 0 {
		ahead = ahead[:i]
	}
	ahead = slices.Clone(ahead)
	cs.mu.Unlock()
	for _, claim := range slices.Backward(ahead) { // the last to end comes first, so that few are woken
		for wait := claim.holdsUp(disputed, giveUp); wait > 0; wait = claim.holdsUp(disputed, giveUp) {
			select {
			case <-claim.ended:
			case <-time.After(min(wait, recheckClaim)):
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-c.parts.Group.Context().Done():
				return base.ErrClosed
			}
		}
	}
	return nil
}

// recheckClaim is how soon a waiter notices that a deadline was brought forward.
const recheckClaim = 20 * time.Millisecond

// holdsUp returns how much longer the claim holds up a waiter that gives up at the given time.
func (claim *Claim) holdsUp(disputed func(Keys) bool, giveUp time.Time) time.Duration {
	claim.claims.mu.Lock()
	keys, deadline := claim.keys, claim.deadline
	claim.claims.mu.Unlock()
	select {
	case <-claim.ended:
		return 0
	default:
	}
	if !disputed(keys) {
		return 0
	}
	return min(time.Until(deadline), time.Until(giveUp))
}
