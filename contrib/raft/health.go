package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow"
)

var errClosed = fmt.Errorf("winnowraft: the node is closed: %w", winnow.ErrClosed)

// health says whether a node can take part in its cluster. One that cannot is silent, so that to
// the others it is as good as dead, and they elect a leader without it.
//
// Raft panics, or misjudges its log, after some failed writes, and a state must never skip an
// entry. So neither is told of a failure: the write is repeated until it succeeds or the node closes.
type health struct {
	log, state retrier
	lost       atomic.Pointer[error] // set for good once a peer shows that this directory replaced another
}

func newHealth(ctx context.Context, cfg *Config) *health {
	return &health{log: retrier{ctx: ctx, cfg: cfg, store: logDir}, state: retrier{ctx: ctx, cfg: cfg, store: stateDir}}
}

func (h *health) err() error {
	if err := h.lost.Load(); err != nil {
		return *err
	}
	return errors.Join(h.log.err(), h.log.stall(), h.state.err())
}

// A retrier repeats the writes that one goroutine makes to one store.
type retrier struct {
	ctx     context.Context // ends when the node closes
	cfg     *Config
	store   string
	failure atomic.Pointer[error]
	began   atomic.Pointer[time.Time] // of the write under way
}

// do runs write until it succeeds. Once it has returned an error, it runs nothing again.
func (r *retrier) do(write func() error) error {
	began := time.Now()
	r.began.Store(&began)
	defer r.began.Store(nil)
	for delay := 10 * time.Millisecond; r.ctx.Err() == nil; delay = min(2*delay, r.cfg.ElectionTimeout) {
		err := write()
		if err == nil {
			r.failure.Store(nil)
			return nil
		}
		err = fmt.Errorf("winnowraft: the node waits until it can write its %s: %w", r.store, err)
		if r.failure.Swap(&err) == nil && r.ctx.Err() == nil {
			r.cfg.logger().Error("the node stands aside", "error", err)
		}
		sleep(r.ctx, delay)
	}
	return errClosed
}

func (r *retrier) err() error {
	if err := r.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// stall reports a write that hangs. Raft's heartbeats would go on meanwhile, and prevent an election.
func (r *retrier) stall() error {
	if began := r.began.Load(); began != nil && r.err() == nil && time.Since(*began) > r.cfg.timeout(MaxWriteSize) {
		return fmt.Errorf("winnowraft: a write to the %s has taken %v", r.store, time.Since(*began).Round(time.Second))
	}
	return nil
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
