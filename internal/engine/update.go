package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/base"
)

const (
	// An Update that has lost this many times asks for a turn.
	lossesBeforeTurn = 3
	// A turn lasts this many attempts, since the first may lose to commits already under
	// way. An Update that loses to plain writes must not hold up the others for good.
	attemptsPerTurn = 2
	// Waits for a turn are bounded, since the holder's function may itself be what waits.
	// The bound grows with the holder's losses, so that a slow one gets through in the end.
	minPatience = 50 * time.Millisecond
	maxPatience = 5 * time.Second
)

// turns keeps an Update from losing for ever. While one has the turn, the others hold
// their commits back. Plain writes and Begin never wait for it.
type turns struct {
	token  chan struct{} // full while somebody has the turn
	holder *atomic.Pointer[turn]
}

type turn struct {
	over     chan struct{}
	patience atomic.Int64 // a time.Duration
	attempts int          // only the holder touches it
}

func newTurns() turns { return turns{make(chan struct{}, 1), new(atomic.Pointer[turn])} }

// take returns nil if the turn did not come soon enough.
func (ts turns) take(ctx context.Context) (mine *turn, end func()) {
	select {
	case ts.token <- struct{}{}:
	case <-time.After(minPatience):
		return nil, func() {}
	case <-ctx.Done():
		return nil, func() {}
	}
	mine = &turn{over: make(chan struct{})}
	ts.holder.Store(mine)
	return mine, sync.OnceFunc(func() {
		ts.holder.Store(nil)
		close(mine.over)
		<-ts.token
	})
}

// yield waits for the turn of another to end.
func (ts turns) yield(ctx context.Context, mine *turn) {
	if other := ts.holder.Load(); other != nil && other != mine {
		select {
		case <-other.over:
		case <-time.After(time.Duration(other.patience.Load())):
		case <-ctx.Done():
		}
	}
}

// Update runs fn in a transaction and commits it, again and again until there is no conflict.
func (e *Engine) Update(ctx context.Context, fn func(*Txn) error) error {
	var mine *turn
	end := func() {}
	defer func() { end() }()
	for losses := 0; ; losses++ {
		if losses >= lossesBeforeTurn && (mine == nil || mine.attempts == attemptsPerTurn) {
			end()
			mine, end = e.turns.take(ctx)
		}
		if mine != nil {
			mine.attempts++
			mine.patience.Store(int64(min(minPatience<<min(losses-lossesBeforeTurn, 10), maxPatience)))
		}
		if lost, err := e.attempt(ctx, fn, mine); !lost {
			return err
		}
	}
}

// attempt reports lost only for its own commit, not for an ErrConflict that fn returns.
func (e *Engine) attempt(ctx context.Context, fn func(*Txn) error, mine *turn) (lost bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if err := e.Err(); err != nil {
		return false, err
	}
	t := e.Begin()
	defer t.Rollback()
	if err := fn(t); err != nil {
		return false, err
	}
	if t.batch.Count > 0 {
		e.turns.yield(ctx, mine)
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	err = t.Commit()
	return errors.Is(err, base.ErrConflict), err
}
