// Package work runs a store's background work and its long calls, so that Close can cancel
// them and wait for them.
//
// A Group is the lifetime of one store. A Worker does one kind of work when it is kicked, and
// has a goroutine only while it does. A stepped group has no goroutines or timers: its work
// happens in Step and in the calls that wait for it, so that a test repeats exactly.
//
// The locks here are leaves, apart from Worker.mu before Group.mu. None is held while work runs.
package work

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

// Group is everything that may still touch a store's directory.
type Group struct {
	// Changed is broadcast when the view changes, and when a worker ends an attempt.
	Changed Signal

	closed  atomic.Bool
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stepped bool
	failed  func(error)

	mu      sync.Mutex // orders running.Add before closed is set
	running sync.WaitGroup
}

// NewGroup returns a group that gives each failure of a worker to failed.
func NewGroup(stepped bool, failed func(error)) *Group {
	g := &Group{stepped: stepped, failed: failed}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	return g
}

// Context returns a context that End cancels, with the cause ErrClosed.
func (g *Group) Context() context.Context { return g.ctx }

// Stepped reports whether the group has no goroutines or timers.
func (g *Group) Stepped() bool { return g.stepped }

// Err returns ErrClosed once End has been called.
func (g *Group) Err() error {
	if g.closed.Load() {
		return base.ErrClosed
	}
	return nil
}

// enter counts one more running call, unless the group has ended.
func (g *Group) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed.Load() {
		return false
	}
	g.running.Add(1)
	return true
}

// Call runs do with a context that End also cancels.
func (g *Group) Call(ctx context.Context, do func(context.Context) error) error {
	if !g.enter() {
		return base.ErrClosed
	}
	defer g.running.Done()
	if err := ctx.Err(); err != nil {
		return err
	}
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.ctx, func() { cancel(base.ErrClosed) })()
	return do(inner)
}

// CallDetached is Call, but returns soon after ctx ends even if do is stuck on the disk.
func (g *Group) CallDetached(ctx context.Context, do func(context.Context) error) error {
	return Detach(ctx, func() error { return g.Call(ctx, do) })
}

// End cancels all work and refuses more.
func (g *Group) End() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(true)
	g.cancel(base.ErrClosed)
}

// Wait returns when the work that End cancelled has stopped.
func (g *Group) Wait() { g.running.Wait() }
