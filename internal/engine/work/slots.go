package work

import (
	"context"
	"sync"
	"time"
)

// slotLease is how long a job keeps its slot. So a store whose disk has stalled cannot stop the others.
const slotLease = 10 * time.Second

// Slots bound how many jobs of one kind several stores run at once. Nil bounds nothing.
type Slots chan struct{}

// Take waits for a slot, unless ctx ends first.
func (s Slots) Take(ctx context.Context) (release func(), err error) {
	if s == nil {
		return func() {}, nil
	}
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	free := sync.OnceFunc(func() { <-s })
	lease := time.AfterFunc(slotLease, free)
	return func() {
		lease.Stop()
		free()
	}, nil
}
