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

// Values derives a value from its key. It is safe for concurrent use.
//
// A value is a stamp, which is a hash of the key and the value's length, followed by a stretch of
// a fixed pool that the stamp selects. So a value that is damaged, cut short or stored under
// another key fails [Values.Check], at the cost of one hash of the key and one comparison.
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
func (v *Values) Append(dst, key []byte) []byte {
	stamp, start := locate(key, v.size)
	n := len(dst)
	if v.size < stampSize {
		return binary.LittleEndian.AppendUint64(dst, stamp)[:n+v.size]
	}
	dst = append(dst, v.pool[start:start+v.size]...)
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
	stamp, start := locate(key, len(value))
	if len(value) < stampSize {
		var want [stampSize]byte
		binary.LittleEndian.PutUint64(want[:], stamp)
		return bytes.Equal(value, want[:len(value)])
	}
	if binary.LittleEndian.Uint64(value) != stamp {
		return false
	}
	pool, end := v.pool, start+len(value)
	if end > len(pool) {
		pool = NewValues(len(value), v.ratio).pool // a longer pool starts with the shorter one
	}
	return bytes.Equal(value[stampSize:], pool[start+stampSize:end])
}

// locate returns the stamp of a value and its offset in the pool.
func locate(key []byte, size int) (stamp uint64, start int) {
	stamp = xxhash.Sum64(key) + uint64(size)*golden
	return stamp, int(scale(stamp, starts)) * pieceSize
}
