package base

import (
	"bytes"
	"math/bits"
)

// Fences divides the key space into consecutive parts. The fence keys' shared
// prefix is stripped and their next bytes kept in a flat array, so that a search
// compares integers.
type Fences struct {
	keys   [][]byte
	prefix []byte
	heads  []uint64
}

// NewFences returns the fences at the given ascending keys, which it keeps.
// Each is the least key of a part; the part before the first has no fence.
func NewFences(keys [][]byte) Fences {
	if len(keys) == 0 {
		return Fences{}
	}
	f := Fences{keys: keys, heads: make([]uint64, len(keys))}
	for i := 1; i < len(keys) && f.prefix == nil; i++ {
		// Stripping costs every search a comparison, and pays only if heads would tie.
		if Head(keys[i-1]) == Head(keys[i]) && !bytes.Equal(keys[i-1], keys[i]) {
			f.prefix = keys[0][:SharedLen(keys[0], keys[len(keys)-1])]
		}
	}
	for i, key := range keys {
		f.heads[i] = Head(key[min(len(key), len(f.prefix)):])
	}
	return f
}

// Key returns the i'th fence.
func (f *Fences) Key(i int) []byte { return f.keys[i] }

// Part returns the number of the part that holds key: how many fences are at or below it.
func (f *Fences) Part(key []byte) int {
	rest, side := key, 0
	if len(f.prefix) > 0 {
		rest, side = CutPrefix(key, f.prefix)
	}
	if side != 0 || len(f.heads) == 0 {
		return max(side, 0) * len(f.heads)
	}
	// No branch depends on the key, since none could be predicted.
	head, at := Head(rest), 0
	for n := len(f.heads); n > 1; n -= n / 2 {
		_, above := bits.Sub64(head, f.heads[at+n/2], 0)
		at += n / 2 & (int(above) - 1)
	}
	if f.heads[at] != head {
		_, below := bits.Sub64(f.heads[at], head, 0)
		return at + int(below)
	}
	low, high := 0, at+1
	for low < high {
		if mid := (low + high) / 2; f.heads[mid] < head || bytes.Compare(f.keys[mid], key) <= 0 {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// CutPrefix returns what follows prefix in key, and 0. If key does not begin with
// prefix, side is -1 or +1 as it sorts before or after every key that does.
func CutPrefix(key, prefix []byte) (rest []byte, side int) {
	if len(key) >= len(prefix) && string(key[:len(prefix)]) == string(prefix) {
		return key[len(prefix):], 0
	}
	return nil, bytes.Compare(key, prefix)
}
