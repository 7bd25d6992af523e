package commit

import (
	"context"
	"runtime"
)

// lockTries is how often a caller with a context tries the lock before it pays for a goroutine.
const lockTries = 16

// lock takes the commit lock, unless ctx ends first, as it may while the holder is stuck on the disk.
func (c *Committer) lock(ctx context.Context) error {
	if ctx.Done() == nil {
		c.mu.Lock()
		return nil
	}
	for range lockTries {
		if c.mu.TryLock() {
			return nil
		}
		runtime.Gosched()
	}
	locked := make(chan struct{})
	go func() {
		c.mu.Lock()
		select {
		case locked <- struct{}{}:
		case <-ctx.Done():
			c.mu.Unlock()
		}
	}()
	select {
	case <-locked:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
