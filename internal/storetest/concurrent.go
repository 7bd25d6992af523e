package storetest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

// Patience is how long a test waits for what should take milliseconds.
const Patience = 30 * time.Second

// WaitUntil fails the test if done does not come to hold.
func WaitUntil(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Together runs n copies of work at once, and reports their errors.
func Together(t *testing.T, n int, work func(id int) error) {
	t.Helper()
	errs := make([]error, n)
	var all sync.WaitGroup
	for id := range n {
		all.Go(func() { errs[id] = work(id) })
	}
	all.Wait()
	Must(t, errors.Join(errs...))
}

// Meanwhile repeats step in the background, until the returned function is called.
func Meanwhile(t *testing.T, step func(i int) error) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for i := 0; !stopped.Load(); i++ {
			if err := step(i); err != nil {
				t.Errorf("in the background: %v", err)
				return
			}
			runtime.Gosched() // or few processors would go to whoever never blocks
		}
	})
	stop = func() { stopped.Store(true); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// Churn keeps flushes and compactions going.
func Churn(t *testing.T, db *winnow.DB) (stop func()) {
	return Meanwhile(t, func(i int) error {
		if err := db.Put(fmt.Appendf(nil, "churn%d", i%50), make([]byte, 300)); err != nil || i%5 > 0 {
			return err
		}
		if i%30 == 0 {
			return db.Compact(context.Background(), winnow.Range{})
		}
		return db.Flush()
	})
}
