package filter_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/winnow/winnow/filter"
)

// fuzzDecoder checks that any input is either refused with a documented error,
// or is the one encoding of a filter that works. Each input is also tried with
// its checksums repaired, or few would get past them.
func fuzzDecoder(f *testing.F, k kind) {
	f.Add(vector(k))
	f.Add(must(k.filled(3).MarshalBinary()))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, data := range [][]byte{input, reseal(input)} {
			s := k.zero()
			err := s.UnmarshalBinary(data)
			if errors.Is(err, filter.ErrCorrupt) || errors.Is(err, filter.ErrVersion) || errors.Is(err, filter.ErrMismatch) {
				continue
			}
			if err != nil {
				t.Fatal(err)
			}
			if !bytes.Equal(must(s.MarshalBinary()), data) {
				t.Fatal("it encodes differently")
			}
			checkUsable(t, s)
		}
	})
}

func checkUsable(t *testing.T, s set) {
	key := []byte("new key")
	if rate := s.FalsePositiveRate(); !(rate >= 0 && rate <= 1) {
		t.Fatalf("the rate is %g", rate)
	}
	found := false
	switch s := s.(type) {
	case *fuseSet:
		s.MayContain(key) // it takes no key, but must not read past its slots
		return
	case *rotatingSet: // the decoded window may be shorter than the suite's
		s.Filter.Add(key, epoch)
		found = s.Filter.MayContain(key, epoch)
	default:
		found = !tryAdd(s, key) || s.MayContain(key)
	}
	if !found {
		t.Fatal("false negative")
	}
	s.(resetter).Reset()
	if err := s.UnmarshalBinary(must(s.MarshalBinary())); err != nil {
		t.Fatalf("after Reset: %v", err)
	}
}

func FuzzFilter(f *testing.F)   { fuzzDecoder(f, filterKind) }
func FuzzKeyed(f *testing.F)    { fuzzDecoder(f, keyedKind) }
func FuzzAtomic(f *testing.F)   { fuzzDecoder(f, atomicKind) }
func FuzzSharded(f *testing.F)  { fuzzDecoder(f, shardedKind) }
func FuzzScalable(f *testing.F) { fuzzDecoder(f, scalableKind) }
func FuzzCounting(f *testing.F) { fuzzDecoder(f, countingKind) }
func FuzzCuckoo(f *testing.F)   { fuzzDecoder(f, cuckooKind) }
func FuzzClassic(f *testing.F)  { fuzzDecoder(f, classicKind) }
func FuzzFuse(f *testing.F)     { fuzzDecoder(f, fuseKind) }

func FuzzRotating(f *testing.F) {
	f.Add(must(withAWrongDate().MarshalBinary()))
	fuzzDecoder(f, rotatingKind)
}
