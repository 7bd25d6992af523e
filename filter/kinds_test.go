package filter_test

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"strconv"
	"testing"
	"time"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/classic"
	"github.com/winnow/winnow/filter/counting"
	"github.com/winnow/winnow/filter/cuckoo"
	"github.com/winnow/winnow/filter/rotating"
	"github.com/winnow/winnow/filter/scalable"
)

// A set is what every kind of filter can do.
type set interface {
	Add(key []byte)
	MayContain(key []byte) bool
	SizeBytes() int
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// A kind is one row of the suite that all filters share.
type kind struct {
	name string
	make func(keys int, rate float64) (set, error) // ready for that many keys
	zero func() set                                // ready to be decoded into
}

var (
	secret = [16]byte{'w', 'i', 'n', 'n', 'o', 'w', 15: 1}
	epoch  = time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
)

var (
	filterKind = kind{"filter",
		func(n int, p float64) (set, error) { return filter.New(n, p) },
		func() set { return new(filter.Filter) }}
	keyedKind = kind{"keyed",
		func(n int, p float64) (set, error) { return filter.NewKeyed(n, p, secret) },
		func() set { return must(filter.NewKeyed(1, 0.5, secret)) }}
	atomicKind = kind{"atomic",
		func(n int, p float64) (set, error) { return filter.NewAtomic(n, p) },
		func() set { return new(filter.Atomic) }}
	shardedKind = kind{"sharded",
		func(n int, p float64) (set, error) { return filter.NewSharded(n, p) },
		func() set { return new(filter.Sharded) }}
	// It is told of too few keys, so that it has to grow.
	scalableKind = kind{"scalable",
		func(n int, p float64) (set, error) { return scalable.New(min(n, n/31+1), p) },
		func() set { return new(scalable.Filter) }}
	rotatingKind = kind{"rotating",
		func(n int, p float64) (set, error) {
			perSpan := min(n, n/4+1)
			f, err := rotating.New(perSpan, p, 3*time.Hour, 3)
			return &rotatingSet{Filter: f, perSpan: perSpan}, err
		},
		func() set { return &rotatingSet{Filter: new(rotating.Filter), perSpan: 1 << 30} }}
	countingKind = kind{"counting",
		func(n int, p float64) (set, error) { return counting.New(n, p) },
		func() set { return new(counting.Filter) }}
	cuckooKind = kind{"cuckoo",
		func(n int, p float64) (set, error) {
			f, err := cuckoo.New(n, p)
			return cuckooSet{f}, err
		},
		func() set { return cuckooSet{new(cuckoo.Filter)} }}
	classicKind = kind{"classic",
		func(n int, p float64) (set, error) { return classic.New(n, p) },
		func() set { return new(classic.Filter) }}

	blockedKinds = []kind{filterKind, atomicKind, shardedKind}
	allKinds     = []kind{
		filterKind, keyedKind, atomicKind, shardedKind, scalableKind, rotatingKind, countingKind, cuckooKind, classicKind,
	}
)

// A rotatingSet fills each generation in turn, and probes while all are live.
type rotatingSet struct {
	*rotating.Filter
	perSpan, added int
}

func (r *rotatingSet) Add(key []byte) {
	r.Filter.Add(key, epoch.Add(time.Duration(min(3, r.added/r.perSpan))*time.Hour))
	r.added++
}

func (r *rotatingSet) MayContain(key []byte) bool {
	return r.Filter.MayContain(key, epoch.Add(3*time.Hour))
}

type cuckooSet struct{ *cuckoo.Filter }

// Add drops the error, since the suite sees a refused key as a false negative.
func (c cuckooSet) Add(key []byte) { _ = c.Filter.Add(key) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// effort returns n, or a tenth of it under -short.
func effort(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

func forKinds(t *testing.T, kinds []kind, test func(*testing.T, kind)) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) { test(t, k) })
	}
}

// A keyFunc writes the i-th key over buf.
type keyFunc func(buf []byte, i int) []byte

func integerKey(buf []byte, i int) []byte { return binary.BigEndian.AppendUint64(buf[:0], uint64(i)) }

func stridedKey(buf []byte, i int) []byte {
	return binary.LittleEndian.AppendUint64(buf[:0], uint64(i)<<32)
}

func textKey(buf []byte, i int) []byte {
	buf = append(buf[:0], "https://example.com/users/"...)
	return append(strconv.AppendInt(buf, int64(i), 10), "/profile"...)
}

// fill adds keys [from, to) to s.
func fill[S set](s S, key keyFunc, from, to int) S {
	buf := make([]byte, 64)
	for i := from; i < to; i++ {
		s.Add(key(buf, i))
	}
	return s
}

// passing counts the keys in [from, to) that s may contain.
func passing(s set, key keyFunc, from, to int) int {
	buf := make([]byte, 64)
	n := 0
	for i := from; i < to; i++ {
		if s.MayContain(key(buf, i)) {
			n++
		}
	}
	return n
}

// filled returns a filter of kind k at 1% that holds text keys [0, n).
func (k kind) filled(n int) set { return fill(must(k.make(n, 0.01)), textKey, 0, n) }

func sameBits(a, b set) bool { return bytes.Equal(must(a.MarshalBinary()), must(b.MarshalBinary())) }
