package filter_test

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/classic"
	"github.com/winnow/winnow/filter/counting"
	"github.com/winnow/winnow/filter/cuckoo"
	"github.com/winnow/winnow/filter/fuse"
	"github.com/winnow/winnow/filter/rotating"
	"github.com/winnow/winnow/filter/scalable"
)

// A set is what every kind of filter can do.
type set interface {
	Add(key []byte)
	MayContain(key []byte) bool
	SizeBytes() int
	FalsePositiveRate() float64
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// A kind is one row of the suite that all filters share.
type kind struct {
	name string
	make func(keys int, rate float64) (set, error) // ready for that many keys
	zero func() set                                // ready to be decoded into
}

// keyed returns the keyed form of a kind. What it decodes into is a small filter with the secret.
func keyed(name string, build func(keys int, rate float64) (set, error)) kind {
	return kind{name, build, func() set { return must(build(1, 0.5)) }}
}

func (k kind) isKeyed() bool { return strings.HasPrefix(k.name, keyedKind.name) }

// is reports whether k is other, or its keyed form.
func (k kind) is(other kind) bool { return strings.TrimPrefix(k.name, "keyed-") == other.name }

var (
	secret = [16]byte{'w', 'i', 'n', 'n', 'o', 'w', 15: 1}
	epoch  = time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
)

var (
	filterKind = kind{"filter",
		func(n int, p float64) (set, error) { return filter.New(n, p) },
		func() set { return new(filter.Filter) }}
	keyedKind  = keyed("keyed", func(n int, p float64) (set, error) { return filter.NewKeyed(n, p, secret) })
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
	// growingKinds take keys one by one.
	growingKinds = append([]kind{
		filterKind, keyedKind, atomicKind, shardedKind, scalableKind, rotatingKind, countingKind, cuckooKind, classicKind,
	}, keyedForms...)
	allKinds = append([]kind{fuseKind, keyedFuseKind}, growingKinds...)
)

var keyedForms = []kind{
	keyed("keyed-atomic", func(n int, p float64) (set, error) { return filter.NewAtomicKeyed(n, p, secret) }),
	keyed("keyed-sharded", func(n int, p float64) (set, error) { return filter.NewShardedKeyed(n, p, secret) }),
	keyed("keyed-scalable", func(n int, p float64) (set, error) { return scalable.NewKeyed(min(n, n/31+1), p, secret) }),
	keyed("keyed-rotating", func(n int, p float64) (set, error) {
		perSpan := min(n, n/4+1)
		f, err := rotating.NewKeyed(perSpan, p, 3*time.Hour, 3, secret)
		return &rotatingSet{Filter: f, perSpan: perSpan}, err
	}),
	keyed("keyed-counting", func(n int, p float64) (set, error) { return counting.NewKeyed(n, p, secret) }),
	keyed("keyed-cuckoo", func(n int, p float64) (set, error) {
		f, err := cuckoo.NewKeyed(n, p, secret)
		return cuckooSet{f}, err
	}),
	keyed("keyed-classic", func(n int, p float64) (set, error) { return classic.NewKeyed(n, p, secret) }),
}

var (
	fuseKind = kind{"fuse",
		func(_ int, p float64) (set, error) {
			return newFuseSet(func(keys [][]byte) (*fuse.Filter, error) { return fuse.Build(slices.Values(keys), p) })
		},
		func() set { return &fuseSet{f: new(fuse.Filter)} }}
	keyedFuseKind = keyed("keyed-fuse", func(_ int, p float64) (set, error) {
		return newFuseSet(func(keys [][]byte) (*fuse.Filter, error) { return fuse.BuildKeyed(slices.Values(keys), p, secret) })
	})
)

// A fuseSet collects keys, and builds their filter when it is asked anything.
type fuseSet struct {
	build func(keys [][]byte) (*fuse.Filter, error)
	keys  [][]byte
	f     *fuse.Filter // nil after an Add
}

func newFuseSet(build func(keys [][]byte) (*fuse.Filter, error)) (set, error) {
	f, err := build(nil)
	return &fuseSet{build: build, f: f}, err
}

func (s *fuseSet) built() *fuse.Filter {
	if s.f == nil {
		s.f = must(s.build(s.keys))
	}
	return s.f
}

func (s *fuseSet) Add(key []byte) {
	s.keys = append(s.keys, bytes.Clone(key))
	s.f = nil
}

func (s *fuseSet) MayContain(key []byte) bool        { return s.built().MayContain(key) }
func (s *fuseSet) SizeBytes() int                    { return s.built().SizeBytes() }
func (s *fuseSet) FalsePositiveRate() float64        { return s.built().FalsePositiveRate() }
func (s *fuseSet) MarshalBinary() ([]byte, error)    { return s.built().MarshalBinary() }
func (s *fuseSet) UnmarshalBinary(data []byte) error { return s.built().UnmarshalBinary(data) }

// unwrap returns the filter itself, without the suite's adapter.
func unwrap(s set) encoding.TextMarshaler {
	switch s := s.(type) {
	case *rotatingSet:
		return s.Filter
	case cuckooSet:
		return s.Filter
	case *fuseSet:
		return s.built()
	}
	return s.(encoding.TextMarshaler)
}

func unkeyed(kinds []kind) []kind { return slices.DeleteFunc(slices.Clone(kinds), kind.isKeyed) }

// without returns kinds, less some and their keyed forms.
func without(kinds []kind, some ...kind) []kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return slices.ContainsFunc(some, k.is) })
}

// A rotatingSet fills each generation in turn, and probes while all are live.
type rotatingSet struct {
	*rotating.Filter
	perSpan int
	added   atomic.Int64
}

// next returns the time of the next add.
func (r *rotatingSet) next() time.Time {
	return epoch.Add(time.Duration(min(3, (r.added.Add(1)-1)/int64(r.perSpan))) * time.Hour)
}

func (r *rotatingSet) Add(key []byte) { r.Filter.Add(key, r.next()) }

func (r *rotatingSet) TestAndAdd(key []byte) bool { return r.Filter.TestAndAdd(key, r.next()) }

func (r *rotatingSet) Reset() {
	r.Filter.Reset()
	r.added.Store(0)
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
		if testing.Short() && strings.HasPrefix(k.name, "keyed-") {
			continue // it differs from its kind only in the hash, which keyedKind covers
		}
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
