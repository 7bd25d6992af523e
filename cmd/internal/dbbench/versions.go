package dbbench

import (
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/cpu"

	"github.com/winnow/winnow/internal/workload"
)

// A table of every key would add a cache miss to each operation, so only a sample is tracked.
const (
	trackOneIn  = 64
	mostTracked = 1 << 17
)

// versions tracks the writes to a sample of the keys, so that a read can tell a stale answer.
// Each such write takes its version from one clock. The other keys are written as version 0.
// It is safe for concurrent use.
type versions struct {
	sampleMask uint64       // a key is in the sample if these bits of its hash are 0
	slots      []trackedKey // each belongs to the first key that is written with its hash
	_          cpu.CacheLinePad
	clock      atomic.Uint64
	_          cpu.CacheLinePad
}

// A trackedKey knows which versions of a key are stale. Writes that overlap may take effect in any
// order, so a write that ends rules out only the versions before its run of overlapping writes.
type trackedKey struct {
	mu       sync.Mutex
	hash     uint64
	writing  int    // writes that have begun and not ended
	runStart uint64 // the first version of the latest run; 0 while the slot is free
	deletion uint64 // the version of the latest deletion

	// A read that begins at since or later must see floor or a later version. Both start at 0.
	floor, since uint64
}

// newVersions returns a tracker for about n keys. Its clock starts at a random time, so that the
// versions of earlier runs are unlikely to pass for its own.
func newVersions(n int64, seed uint64) *versions {
	oneIn := int64(trackOneIn)
	for n/oneIn > mostTracked {
		oneIn *= 2
	}
	v := &versions{sampleMask: uint64(oneIn - 1), slots: make([]trackedKey, 1024+2*n/oneIn)}
	rng := workload.NewRand(seed)
	v.clock.Store(rng.Below(workload.MaxVersion / 2))
	return v
}

// now returns the time to note before a read.
func (v *versions) now() uint64 { return v.clock.Load() }

// lock returns the locked slot of a key, or nil if it is not in the sample or another key has the slot.
func (v *versions) lock(key []byte) *trackedKey {
	hash := xxhash.Sum64(key)
	if hash&v.sampleMask != 0 {
		return nil
	}
	k := &v.slots[hash>>32%uint64(len(v.slots))]
	k.mu.Lock()
	if k.runStart == 0 {
		k.hash = hash
	}
	if k.hash != hash {
		k.mu.Unlock()
		return nil
	}
	return k
}

// beginWrite returns the version for a put or deletion of key. If the key is tracked it also
// returns that, for endWrite.
func (v *versions) beginWrite(key []byte, deletion bool) (*trackedKey, uint64) {
	k := v.lock(key)
	if k == nil {
		return nil, 0
	}
	defer k.mu.Unlock()
	version := v.clock.Add(1)
	if k.writing == 0 {
		k.runStart = version
	}
	k.writing++
	if deletion {
		k.deletion = version
	}
	return k, version
}

// endWrite notes that the store has taken a write.
func (v *versions) endWrite(k *trackedKey) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writing--
	if k.floor != k.runStart {
		k.floor = k.runStart
		k.since = v.clock.Add(1)
	}
}

// isStale reports whether a version was replaced or deleted before a read that began at a time.
func (v *versions) isStale(key []byte, version, began uint64) bool {
	k := v.lock(key)
	if k == nil {
		return false
	}
	defer k.mu.Unlock()
	return k.floor > 0 && k.since <= began && (version < k.floor || version > v.now())
}

// mustExist reports whether key was put, and not deleted since, before a read that began at a time.
func (v *versions) mustExist(key []byte, began uint64) bool {
	k := v.lock(key)
	if k == nil {
		return false
	}
	defer k.mu.Unlock()
	return k.deletion < k.floor && k.since <= began
}
