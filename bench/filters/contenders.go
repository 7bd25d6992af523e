package main

import (
	"errors"

	"github.com/FastFilter/xorfilter"
	bitsandblooms "github.com/bits-and-blooms/bloom/v3"
	"github.com/cespare/xxhash/v2"
	pebblebloom "github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/classic"
	"github.com/winnow/winnow/filter/counting"
	"github.com/winnow/winnow/filter/cuckoo"
	"github.com/winnow/winnow/filter/fuse"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/workload"
)

const (
	bitsPerKey = 10
	// These asked rates come to bitsPerKey. The table shows the actual sizes.
	blockedRate = 0.01037
	classicRate = 0.00863
	// This one gives 8-bit fingerprints, as xorfilter has.
	fuseRate = 0.004
)

type key [16]byte

var counterKeys = workload.CounterKeys(len(key{}))

func (k *key) set(record int) []byte { return counterKeys.Append(k[:0], uint64(record)) }

func makeKeys(first, n int) []key {
	keys := make([]key, n)
	for i := range keys {
		keys[i].set(first + i)
	}
	return keys
}

// A contender is a filled filter.
type contender struct {
	name  string
	bytes int
	probe func(keys []key) (hits int)
}

// count is small enough to be inlined together with a function literal, so no
// contender pays for an indirect call.
func count(keys []key, mayContain func([]byte) bool) (hits int) {
	for i := range keys {
		if mayContain(keys[i][:]) {
			hits++
		}
	}
	return hits
}

// The contenders that the ratios refer to, by their place in the list.
const (
	winnow = iota
	bitsAndBlooms
	pebble
	kernelChosen
	kernelPortable
	fuseFilter
	xorFilter
)

type rivalFilter = bitsandblooms.BloomFilter

func newBitsAndBlooms(keys int) *rivalFilter {
	return bitsandblooms.New(uint(bitsPerKey*keys), 7) // the best k for a classic filter
}

// contenders returns every filter, filled with keys.
func contenders(keys []key) ([]contender, error) {
	n := len(keys)
	blocked, err1 := filter.New(n, blockedRate)
	atomic, err2 := filter.NewAtomic(n, blockedRate)
	keyed, err3 := filter.NewKeyed(n, blockedRate, [16]byte{1})
	textbook, err4 := classic.New(n, classicRate)
	counters, err5 := counting.New(n, blockedRate)
	buckets, err6 := cuckoo.New(n, blockedRate)
	static, err7 := buildFuse(keys, fuseRate)
	rivalStatic, err8 := buildXorFilter(keys)
	if err := errors.Join(err1, err2, err3, err4, err5, err6, err7, err8); err != nil {
		return nil, err
	}
	const policy = pebblebloom.FilterPolicy(bitsPerKey)
	rival := newBitsAndBlooms(n)
	writer := policy.NewWriter(sstable.TableFilter)
	adds := []func([]byte){blocked.Add, atomic.Add, keyed.Add, textbook.Add, counters.Add, writer.AddKey}
	for i := range keys {
		for _, add := range adds {
			add(keys[i][:])
		}
		rival.Add(keys[i][:])
		if err := buckets.Add(keys[i][:]); err != nil {
			return nil, err
		}
	}
	table := writer.Finish(nil)
	chosen, portable := kernels(keys)
	return []contender{
		winnow: {"`Filter`", blocked.SizeBytes(), singleProbe(blocked)},
		bitsAndBlooms: {"bits-and-blooms/bloom", int(rival.Cap() / 8), func(keys []key) int {
			return count(keys, func(k []byte) bool { return rival.Test(k) })
		}},
		pebble: {"Pebble", len(table), func(keys []key) int {
			return count(keys, func(k []byte) bool { return policy.MayContain(sstable.TableFilter, table, k) })
		}},
		kernelChosen:   chosen,
		kernelPortable: portable,
		fuseFilter: {"`fuse`", static.SizeBytes(), func(keys []key) int {
			return count(keys, func(k []byte) bool { return static.MayContain(k) })
		}},
		xorFilter: {"FastFilter/xorfilter", len(rivalStatic.Fingerprints), func(keys []key) int {
			return count(keys, func(k []byte) bool { return rivalStatic.Contains(xxhash.Sum64(k)) })
		}},
		{"`Filter`, keyed", keyed.SizeBytes(), singleProbe(keyed)},
		{"`Atomic`", atomic.SizeBytes(), func(keys []key) int { return count(keys, atomic.MayContain) }},
		{"`classic`", textbook.SizeBytes(), func(keys []key) int { return count(keys, textbook.MayContain) }},
		{"`counting`", counters.SizeBytes(), func(keys []key) int { return count(keys, counters.MayContain) }},
		{"`cuckoo`", buckets.SizeBytes(), func(keys []key) int { return count(keys, buckets.MayContain) }},
	}, nil
}

// A kernel is the blocked filter with its size and k chosen directly.
type kernel struct {
	blocks []bloom.Block
	layout *bloom.Layout
}

func newKernel(keys []key, bits float64) *kernel {
	f := &kernel{bloom.Alloc(int(bits*float64(len(keys))/bloom.BlockBits) + 1), bloom.LayoutFor(bloom.BestK(bits))}
	for i := range keys {
		h := bloom.Hasher{}.Sum(keys[i][:])
		f.layout.Add(f.block(h), h)
	}
	return f
}

func (f *kernel) block(h uint64) *bloom.Block {
	return &f.blocks[bloom.BlockIndex(h, uint64(len(f.blocks)))]
}

func (f *kernel) mayContain(k []byte) bool {
	h := bloom.Hasher{}.Sum(k)
	return f.layout.MayContain(f.block(h), h)
}

func (f *kernel) mayContainPortable(k []byte) bool {
	h := bloom.Hasher{}.Sum(k)
	return f.layout.MayContainPortable(f.block(h), h)
}

func kernels(keys []key) (chosen, portable contender) {
	f := newKernel(keys, bitsPerKey)
	size := len(f.blocks) * bloom.BlockSize
	return contender{"Kernel, AVX2 if present", size, func(keys []key) int { return count(keys, f.mayContain) }},
		contender{"Kernel, portable", size, func(keys []key) int { return count(keys, f.mayContainPortable) }}
}

func singleProbe(f *filter.Filter) func([]key) int {
	return func(keys []key) int { return count(keys, func(k []byte) bool { return f.MayContain(k) }) }
}

func batchProbe(f *filter.Filter) func([]key) int {
	const size = 1024
	batch := make([][]byte, size)
	answers := make([]bool, size)
	return func(keys []key) (hits int) {
		for len(keys) > 0 {
			n := min(size, len(keys))
			for i := range n {
				batch[i] = keys[i][:]
			}
			for _, hit := range f.MayContainMany(answers[:0], batch[:n]) {
				if hit {
					hits++
				}
			}
			keys = keys[n:]
		}
		return hits
	}
}

func buildFuse(keys []key, rate float64) (*fuse.Filter, error) {
	return fuse.Build(func(yield func([]byte) bool) {
		for i := range keys {
			if !yield(keys[i][:]) {
				return
			}
		}
	}, rate)
}

// buildXorFilter gives xorfilter, which takes only numbers, the hash that Winnow uses.
func buildXorFilter(keys []key) (*xorfilter.BinaryFuse8, error) {
	hashes := make([]uint64, len(keys))
	for i := range keys {
		hashes[i] = xxhash.Sum64(keys[i][:])
	}
	return xorfilter.PopulateBinaryFuse8(hashes)
}
