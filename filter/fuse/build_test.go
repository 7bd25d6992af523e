package fuse_test

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"testing"

	"github.com/winnow/winnow/filter"
	"github.com/winnow/winnow/filter/fuse"
)

// integers yields keys [from, to), all in one buffer.
func integers(from, to uint64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		buf := make([]byte, 8)
		for i := from; i < to && yield(binary.BigEndian.AppendUint64(buf[:0], i)); {
			i++
		}
	}
}

func passing(f *fuse.Filter, keys iter.Seq[[]byte]) (n int) {
	for key := range keys {
		if f.MayContain(key) {
			n++
		}
	}
	return n
}

func TestAMillionKeysTakeNineBitsEach(t *testing.T) {
	const n = 1_000_000
	f, err := fuse.Build(integers(0, n), 0.004)
	if err != nil {
		t.Fatal(err)
	}
	if bits := 8 * float64(f.SizeBytes()) / n; bits > 9.1 || passing(f, integers(0, n)) != n {
		t.Errorf("%.2f bits per key, or a false negative", bits)
	}
	const want = n / 256.0
	if hits := float64(passing(f, integers(n, 2*n))); math.Abs(hits-want) > 4*math.Sqrt(want) {
		t.Errorf("%.0f false positives, want %.0f", hits, want)
	}
	if allocs := testing.AllocsPerRun(10, func() { f.MayContain(make([]byte, 8)) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestNoKeysMakeAFilterThatCanBeSaved(t *testing.T) {
	f, err := fuse.Build(integers(0, 0), 1e-9)
	if err != nil {
		t.Fatal(err)
	}
	var loaded fuse.Filter
	data, err := f.MarshalBinary()
	if err := errors.Join(err, loaded.UnmarshalBinary(data)); err != nil || passing(&loaded, integers(0, 10_000)) > 0 {
		t.Errorf("keys pass, or the error is %v", err)
	}
}

func TestInvalidArgumentsAreRefused(t *testing.T) {
	for _, rate := range []float64{0, -0.1, 1, 1e-10, math.NaN()} {
		if _, err := fuse.Build(integers(0, 1), rate); !errors.Is(err, filter.ErrInvalid) {
			t.Errorf("rate %g: %v", rate, err)
		}
	}
	if _, err := fuse.Build(nil, 0.01); !errors.Is(err, filter.ErrInvalid) {
		t.Errorf("nil keys: %v", err)
	}
}
