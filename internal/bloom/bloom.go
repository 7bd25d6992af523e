// Package bloom is the kernel of the cache-line-blocked one-hash Bloom filter,
// shared by package filter and the store's tables. It does no I/O.
//
// A key is hashed once. The high bits of the hash choose a 512-bit block, and
// its low 40 bits are a number x. The block is cut into k segments whose sizes
// are pairwise coprime, and the key owns bit x mod size of each. By the Chinese
// remainder theorem those remainders are independent, so one hash does the
// work of k.
//
// The hashes, the block choice and the segment sizes are a file format. They
// must never change.
package bloom

import (
	"encoding/binary"
	"math/bits"
)

const (
	// BlockSize is the size of a block in bytes: one cache line.
	BlockSize = 64
	// BlockBits is the size of a block in bits.
	BlockBits = 8 * BlockSize
	// MaxK is the largest number of bits that a key sets.
	MaxK = 13

	// xBits is how many low bits of the hash choose the bits inside a block.
	// It is wide enough that two keys of one block all but never share x, and
	// narrow enough that a remainder is exact in 32-bit vector lanes.
	xBits = 40
	xMask = 1<<xBits - 1
)

// A Block holds bit i in bit i%8 of byte i/8, so memory and file agree on
// every architecture.
type Block [BlockSize]byte

// Or sets in b every bit that is set in other.
func (b *Block) Or(other *Block) {
	ne := binary.NativeEndian
	for i := 0; i < BlockSize; i += 8 {
		ne.PutUint64(b[i:], ne.Uint64(b[i:])|ne.Uint64(other[i:]))
	}
}

// BlockIndex returns the block, in [0, blocks), to which hash h belongs.
//
// Up to 2^24 blocks (1 GiB), the hashes of one block cover every x. Past that
// they cover a run of consecutive values, whose remainders are as uniform.
func BlockIndex(h, blocks uint64) uint64 {
	i, _ := bits.Mul64(h, blocks)
	return i
}
