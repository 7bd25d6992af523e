package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
)

// lifetime lets Close cancel, and wait for, whatever may still touch the directory.
type lifetime struct {
	closed  atomic.Bool
	ctx     context.Context // ends with the cause ErrClosed
	cancel  context.CancelCauseFunc
	changed signal // the view changed, or a worker finished an attempt

	mu      sync.Mutex // orders running.Add before closed is set
	running sync.WaitGroup
}

func newLifetime() *lifetime {
	l := new(lifetime)
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// call runs do with a context that Close also ends.
func (l *lifetime) call(ctx context.Context, do func(context.Context) error) error {
	l.mu.Lock()
	if l.closed.Load() {
		l.mu.Unlock()
		return base.ErrClosed
	}
	l.running.Add(1)
	l.mu.Unlock()
	defer l.running.Done()
	if err := ctx.Err(); err != nil {
		return err
	}
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.ctx, func() { cancel(base.ErrClosed) })()
	return do(inner)
}

func (l *lifetime) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed.Store(true)
	l.cancel(base.ErrClosed)
}

func (l *lifetime) wait() { l.running.Wait() }

// A signal wakes everyone who waits for something to change.
type signal struct {
	mu sync.Mutex
	ch chan struct{} // nil if nobody waits
}

// next returns a channel that the next broadcast closes. Take it before checking the condition.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
