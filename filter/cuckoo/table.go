package cuckoo

import (
	"encoding/binary"
	"math/bits"

	"github.com/winnow/winnow/internal/bloom"
)

const (
	bucketSlots = 4
	// Narrower fingerprints offer too few other buckets for a table to fill.
	minWidth = 8
	maxWidth = 40
	// padBits follow the last slot, so that any slot can be read as a word.
	padBits = 64
	golden  = 0x9E3779B97F4A7C15 // 2^64 divided by the golden ratio
)

// A table is buckets of four slots, packed with no gaps. A slot is a
// fingerprint of width bits, or 0 if it is free.
type table struct {
	data    []byte
	buckets uint64
	width   uint64
}

func newTable(blocks []bloom.Block, width uint64) table {
	buckets := (uint64(len(blocks))*bloom.BlockBits - padBits) / (bucketSlots * width)
	return table{data: bloom.Bytes(blocks), buckets: buckets, width: width}
}

func (t *table) slots() uint64 { return t.buckets * bucketSlots }

func (t *table) mask() uint64 { return 1<<t.width - 1 }

// locate returns a key's first bucket, from the high bits of its hash, and its
// fingerprint, from the low 40.
func (t *table) locate(h uint64) (bucket, fingerprint uint64) {
	fingerprint, _ = bits.Mul64(h<<(64-maxWidth), t.mask())
	return bloom.BlockIndex(h, t.buckets), fingerprint + 1
}

// other returns a fingerprint's other bucket. The two add up to a hash of the
// fingerprint, so either gives the other for any number of buckets.
func (t *table) other(bucket, fingerprint uint64) uint64 {
	mixed := fingerprint * golden
	sum := bloom.BlockIndex((mixed^mixed>>32)*golden, t.buckets)
	if sum < bucket {
		sum += t.buckets
	}
	return sum - bucket
}

func (t *table) get(slot uint64) uint64 {
	at := slot * t.width
	return binary.LittleEndian.Uint64(t.data[at/8:]) >> (at % 8) & t.mask()
}

// swap puts fingerprint in slot, and returns what was there.
func (t *table) swap(slot, fingerprint uint64) uint64 {
	at := slot * t.width
	old := t.get(slot)
	word := t.data[at/8:]
	binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)^(old^fingerprint)<<(at%8))
	return old
}

func (t *table) find(bucket, fingerprint uint64) (slot uint64, ok bool) {
	for slot := bucket * bucketSlots; slot < (bucket+1)*bucketSlots; slot++ {
		if t.get(slot) == fingerprint {
			return slot, true
		}
	}
	return 0, false
}

// replace changes one slot of bucket that holds from, if there is one.
func (t *table) replace(bucket, from, to uint64) bool {
	slot, ok := t.find(bucket, from)
	if ok {
		t.swap(slot, to)
	}
	return ok
}
