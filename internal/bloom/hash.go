package bloom

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
	"github.com/dchest/siphash"
)

// A Hasher turns a key into the one hash that a filter needs. The zero value
// is XXH64 with seed 0. Hashers are comparable, and equal ones hash alike.
type Hasher struct {
	k0, k1      uint64
	fingerprint uint64 // 0 exactly when unkeyed
}

// Keyed returns a Hasher that uses SipHash-2-4 under secret, so that nobody
// without the secret can choose keys that collide.
func Keyed(secret [16]byte) Hasher {
	h := Hasher{k0: binary.LittleEndian.Uint64(secret[:8]), k1: binary.LittleEndian.Uint64(secret[8:])}
	// The 128-bit variant is a separate function of the secret, so the
	// fingerprint is not the hash of any key.
	sum, _ := siphash.Hash128(h.k0, h.k1, []byte("winnow filter fingerprint"))
	h.fingerprint = sum | 1
	return h
}

// Sum returns the hash of key.
func (h Hasher) Sum(key []byte) uint64 {
	if h.fingerprint != 0 {
		return siphash.Hash(h.k0, h.k1, key)
	}
	return xxhash.Sum64(key)
}

// Fingerprint identifies the secret without revealing it. It is 0 only for the
// unkeyed Hasher.
func (h Hasher) Fingerprint() uint64 { return h.fingerprint }
