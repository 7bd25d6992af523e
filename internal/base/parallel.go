package base

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// Parallel calls do for each number below n, on up to so many goroutines, of which the caller's is
// one. After an error it starts no more, and it returns that of the lowest number.
func Parallel(threads, n int, do func(i int) error) error {
	errs := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			if errs[i] = do(int(i)); errs[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	var others sync.WaitGroup
	for range min(threads, n) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return cmp.Or(errs...)
}
