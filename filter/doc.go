// Package filter answers "might this key be in the set?" from about ten bits
// per key. A no is certain. A yes is wrong at a rate that you choose.
//
// [Filter] is a cache-line-blocked one-hash Bloom filter: a key is hashed once,
// and all its bits lie in one 64-byte block. [Atomic] and [Sharded] are the same
// filter for many goroutines, and the three share one encoding. The packages
// below this one cover an unknown number of keys (scalable), expiry (rotating),
// removal (counting, cuckoo), a set that never changes (fuse) and the textbook
// filter (classic).
//
// Constructors take at least one key and a rate from 1e-9 up to, but not
// including, 1. A filter may be as large as 16 GiB, or 1 GiB on a 32-bit
// system. Adds and probes allocate nothing, and do not retain the key.
//
// The zero value of each type is there to be decoded into. Until then it has
// no bits, and so answers that every key may be present.
package filter

import (
	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
)

// Errors of this package and those below it, for [errors.Is].
var (
	// ErrInvalid reports a size or a rate out of range, or an attempt to
	// encode a zero value.
	ErrInvalid = sizing.ErrInvalid
	// ErrCorrupt reports an encoding that is truncated or damaged.
	ErrCorrupt = frame.ErrCorrupt
	// ErrVersion reports an encoding from a newer version of this library.
	ErrVersion = frame.ErrVersion
	// ErrMismatch reports a merge of unlike filters, or an encoding of another
	// kind of filter or under another secret.
	ErrMismatch = frame.ErrMismatch
)
