// Package keylock makes the calls for one key take turns, while those for other keys seldom wait.
package keylock

import "sync"

// A Table is a mutex for each class of hashes. Its zero value is ready.
type Table [32]struct {
	mu sync.Mutex
	_  [56]byte // gives each mutex a cache line
}

// For returns the mutex of hash h.
func (t *Table) For(h uint64) *sync.Mutex { return &t[h%uint64(len(t))].mu }
