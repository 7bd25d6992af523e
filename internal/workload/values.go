package workload

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/cespare/xxhash/v2"
)

const (
	stampSize = 8
	pieceSize = 100  // as in db_bench, the unit that has the asked compression ratio
	starts    = 2048 // pieces at which a value may start: few enough to stay in the processor's cache
	minReach  = 128 << 10
)

const (
	// MaxVersion is so small that only one stamp in 2^24 stands for a version of a given key.
	MaxVersion = 1<<40 - 1
	// VersionedSize is the least size of a value that carries a version.
	VersionedSize = stampSize

	versionStep        = 0xbf58476d1ce4e5b9 // what each version adds to the stamp
	versionStepInverse = 0x96de1b173f119089 // modulo 2^64
)

// Values derives a value from its key. It is safe for concurrent use.
//
// A value is a stamp, which is a hash of the key and the value's length plus its version, followed
// by a stretch of a fixed pool that the stamp selects. So a value that is damaged, cut short or stored
// under another key fails [Values.Check], at the cost of one hash of the key and one comparison.
type Values struct {
	size  int
	ratio float64
	pool  []byte
}

// NewValues returns values of size bytes that compress to about ratio, from 0 to 1, of that.
func NewValues(size int, ratio float64) *Values {
	pieces := starts + max(size, minReach)/pieceSize + 1
	v := &Values{size: size, ratio: ratio, pool: make([]byte, pieces*pieceSize)}
	random := min(max(int(math.Round(ratio*pieceSize)), 1), pieceSize)
	rng := NewRand(0)
	for i := range pieces {
		fillPiece(v.pool[i*pieceSize:][:pieceSize], random, &rng)
	}
	return v
}

// fillPiece writes some random bytes and repeats them to the end of the piece. Where it can, it
// leaves the stamp's place out of the repeats, so that stamping does not change the ratio.
func fillPiece(piece []byte, random int, rng *Rand) {
	for i := range random {
		piece[i] = byte(rng.Uint64())
	}
	period := random
	if random >= 2*stampSize {
		period -= stampSize
	}
	for i := random; i < len(piece); i++ {
		piece[i] = piece[i-period]
	}
}

// Size returns the length of the values that Append makes.
func (v *Values) Size() int { return v.size }

// Append appends the value of key to dst.
func (v *Values) Append(dst, key []byte) []byte { return v.AppendVersion(dst, key, v.size, 0) }

// AppendVersion appends a value of key that has size bytes, at most [Values.Size], and carries a
// version of at most [MaxVersion]. A value below [VersionedSize] has no room for one, and carries 0.
func (v *Values) AppendVersion(dst, key []byte, size int, version uint64) []byte {
	stamp := firstStamp(key, size)
	n := len(dst)
	if size < stampSize {
		return binary.LittleEndian.AppendUint64(dst, stamp)[:n+size]
	}
	stamp += version * versionStep
	dst = append(dst, v.pool[poolOffset(stamp):][:size]...)
	binary.LittleEndian.PutUint64(dst[n:], stamp)
	return dst
}

// Check reports whether value is what Append gives for key.
func (v *Values) Check(key, value []byte) bool {
	return len(value) == v.size && v.CheckAnySize(key, value)
}

// CheckAnySize is Check for a store that holds values of several sizes, all of v's ratio.
// An empty value has no room for a stamp, and passes.
func (v *Values) CheckAnySize(key, value []byte) bool {
	version, ok := v.Version(key, value)
	return ok && version == 0
}

// Version reports whether value is one that AppendVersion gives for key, and its version.
func (v *Values) Version(key, value []byte) (version uint64, ok bool) {
	first := firstStamp(key, len(value))
	if len(value) < stampSize {
		var want [stampSize]byte
		binary.LittleEndian.PutUint64(want[:], first)
		return 0, bytes.Equal(value, want[:len(value)])
	}
	stamp := binary.LittleEndian.Uint64(value)
	if version = (stamp - first) * versionStepInverse; version > MaxVersion {
		return 0, false
	}
	pool := v.pool
	start := poolOffset(stamp)
	if start+len(value) > len(pool) {
		pool = NewValues(len(value), v.ratio).pool // a longer pool starts with the shorter one
	}
	return version, bytes.Equal(value[stampSize:], pool[start+stampSize:start+len(value)])
}

// firstStamp returns the stamp of version 0.
func firstStamp(key []byte, size int) uint64 { return xxhash.Sum64(key) + uint64(size)*golden }

func poolOffset(stamp uint64) int { return int(scale(stamp, starts)) * pieceSize }
