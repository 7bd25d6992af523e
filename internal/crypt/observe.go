package crypt

import (
	"crypto/sha256"
	"sync/atomic"
)

// An Observer is given the hash of each key that is made for encrypting, and returns what is to be
// told of each nonce under it.
type Observer func(keyHash [sha256.Size]byte) func(offset int64)

var observer atomic.Pointer[Observer]

// Observe lets a test see every use of a key and a nonce in the process, from now on.
func Observe(o Observer) { observer.Store(&o) }

func observerOf(key []byte) func(offset int64) {
	if o := observer.Load(); o != nil {
		return (*o)(sha256.Sum256(key))
	}
	return nil
}
