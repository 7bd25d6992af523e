package filter_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/winnow/winnow/filter"
)

// vectorKeys is enough for a scalable filter to have two stages.
const vectorKeys = 1100

// vector returns the fixed encoding of k.filled(vectorKeys). The files pin the
// format: if a test of them fails, change the code, never the file.
func vector(k kind) []byte {
	name := k.name
	if k.is(atomicKind) || k.is(shardedKind) {
		name = filterKind.name
		if k.isKeyed() {
			name = keyedKind.name
		}
	}
	return must(os.ReadFile(filepath.Join("testdata", "v1", name+".bin")))
}

// reseal returns data with both checksums made right.
func reseal(data []byte) []byte {
	if len(data) < 68 {
		return data
	}
	data = slices.Clone(data)
	table := crc32.MakeTable(crc32.Castagnoli)
	sum := crc32.Checksum(data[:60], table)
	binary.LittleEndian.PutUint32(data[60:], sum)
	binary.LittleEndian.PutUint32(data[len(data)-4:], crc32.Update(sum, table, data[64:len(data)-4]))
	return data
}

// patched returns data with the 64 bits at offset changed, and valid checksums.
func patched(data []byte, offset int, value uint64) []byte {
	data = slices.Clone(data)
	binary.LittleEndian.PutUint64(data[offset:], value)
	return reseal(data)
}

func TestFixedVectors(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		if !bytes.Equal(must(k.filled(vectorKeys).MarshalBinary()), vector(k)) {
			t.Error("the encoding has changed")
		}
		s := k.zero()
		if err := s.UnmarshalBinary(vector(k)); err != nil {
			t.Fatal(err)
		}
		if passing(s, textKey, 0, vectorKeys) != vectorKeys || passing(s, textKey, -1000, 0) > 25 {
			t.Error("the stored filter no longer holds its keys")
		}
	})
}

// withAWrongDate returns a rotating filter whose encoding has two times for each generation.
func withAWrongDate() set {
	s := fill(must(rotatingKind.make(100, 0.01)), textKey, 0, 10).(*rotatingSet)
	s.Filter.Add([]byte("ahead"), epoch.AddDate(1, 0, 0))
	return fill(s, textKey, 10, 100)
}

func TestFixedVectorWithAWrongDate(t *testing.T) {
	data := vector(kind{name: "rotating-wrong-date"})
	if !bytes.Equal(must(withAWrongDate().MarshalBinary()), data) {
		t.Error("the encoding has changed")
	}
	s := rotatingKind.zero().(*rotatingSet)
	if err := s.UnmarshalBinary(data); err != nil {
		t.Fatal(err)
	}
	if passing(s, textKey, 0, 100) != 100 || !s.Filter.MayContain([]byte("ahead"), epoch.AddDate(1, 0, 0)) {
		t.Error("the stored filter no longer holds its keys")
	}
}

func TestDecodedFilterCarriesOn(t *testing.T) {
	forKinds(t, growingKinds, func(t *testing.T, k kind) {
		original := fill(must(k.make(5000, 0.01)), textKey, 0, 1000)
		decoded := k.zero()
		data := must(original.MarshalBinary())
		if err := decoded.UnmarshalBinary(data); err != nil {
			t.Fatal(err)
		}
		clear(data)
		if r, ok := decoded.(*rotatingSet); ok {
			r.perSpan = original.(*rotatingSet).perSpan
			r.added.Store(1000)
		}
		if !sameBits(fill(original, textKey, 1000, 5000), fill(decoded, textKey, 1000, 5000)) {
			t.Error("the two have diverged")
		}
	})
}

func TestDamageIsRefusedAndChangesNothing(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		s := k.filled(10)
		good := vector(k)
		refuse := func(what string, at int, data []byte) {
			if err := s.UnmarshalBinary(data); !errors.Is(err, filter.ErrCorrupt) {
				t.Fatalf("%s at %d: %v", what, at, err)
			}
		}
		for i := range good {
			refuse("cut", i, good[:i])
			good[i] ^= 1 << (i % 8)
			refuse("flipped", i, good)
			good[i] ^= 1 << (i % 8)
		}
		refuse("extended", len(good), append(good, 0))
		if !sameBits(s, k.filled(10)) {
			t.Error("a failed decoding changed the filter")
		}
	})
}

func TestImpossibleHeadersAreRefused(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		good := vector(k)
		for _, c := range []struct {
			offset int
			value  uint64
		}{
			{16, 0}, {16, 1}, {16, uint64(len(good)) - 69}, {16, uint64(len(good)) - 67}, {16, 1 << 50}, {16, 1 << 63},
			{24, 0}, {24, 99}, {24, 1<<32 + 6}, {32, 1 << 63}, {40, 1 << 40}, {48, 1 << 40}, {56, 1},
		} {
			if err := k.zero().UnmarshalBinary(patched(good, c.offset, c.value)); !errors.Is(err, filter.ErrCorrupt) {
				t.Errorf("%d at offset %d: %v", c.value, c.offset, err)
			}
		}
	})
}

func TestNewerEncodingsAreRefused(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		for offset, value := range map[int]byte{4: 2, 6: 8} { // version, kind
			data := vector(k)
			data[offset] = value
			if err := k.zero().UnmarshalBinary(reseal(data)); !errors.Is(err, filter.ErrVersion) {
				t.Errorf("%d at offset %d: %v", value, offset, err)
			}
		}
	})
}

func TestOtherKindsAreRefused(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, k kind) {
		for _, other := range allKinds {
			want := filter.ErrMismatch
			if bytes.Equal(vector(k), vector(other)) {
				want = nil
			}
			if err := k.zero().UnmarshalBinary(vector(other)); !errors.Is(err, want) {
				t.Errorf("decoding %s: %v, want %v", other.name, err, want)
			}
		}
	})
}

func TestKeyedEncodingNeedsItsSecret(t *testing.T) {
	data := vector(keyedKind)
	if bytes.Contains(data, secret[:6]) {
		t.Error("the encoding holds the secret")
	}
	if f := must(filter.ReadKeyed(bytes.NewReader(data), secret)); passing(f, textKey, 0, vectorKeys) != vectorKeys {
		t.Error("false negatives")
	}
	if _, err := filter.ReadKeyed(bytes.NewReader(data), [16]byte{}); !errors.Is(err, filter.ErrMismatch) {
		t.Errorf("another secret: %v", err)
	}
}

type streamer interface {
	set
	io.WriterTo
	io.ReaderFrom
}

func TestStreamsHoldOneFilterAfterAnother(t *testing.T) {
	forKinds(t, blockedKinds, func(t *testing.T, k kind) {
		// The first is several shards long, and outgrows the reader's buffer.
		filters := []set{fill(must(k.make(4_000_000, 0.01)), textKey, 0, 20_000), k.filled(10)}
		var buf bytes.Buffer
		for _, s := range filters {
			if n := must(s.(streamer).WriteTo(&buf)); n != int64(s.SizeBytes())+68 {
				t.Errorf("wrote %d bytes for %d of bits", n, s.SizeBytes())
			}
		}
		r := iotest.DataErrReader(iotest.HalfReader(&buf))
		for _, want := range filters {
			got := k.zero().(streamer)
			if n := must(got.ReadFrom(r)); n != int64(want.SizeBytes())+68 || !sameBits(got, want) {
				t.Errorf("read %d bytes, and another filter", n)
			}
		}
	})
}

// A limitedWriter takes room bytes, and then fails with err.
type limitedWriter struct {
	room int
	err  error
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.room)
	if w.room -= n; n < len(p) {
		return n, w.err
	}
	return n, nil
}

func TestStreamErrorsAreReturned(t *testing.T) {
	broken := errors.New("broken")
	forKinds(t, blockedKinds, func(t *testing.T, k kind) {
		s := k.filled(vectorKeys).(streamer)
		data := vector(k)
		for _, at := range []int{0, 10, 64, 500, len(data) - 1} {
			if n, err := s.WriteTo(&limitedWriter{at, broken}); n != int64(at) || !errors.Is(err, broken) {
				t.Errorf("write failing at %d: %d, %v", at, n, err)
			}
			if _, err := s.WriteTo(&limitedWriter{at, nil}); !errors.Is(err, io.ErrShortWrite) {
				t.Errorf("write stopping at %d: %v", at, err)
			}
			r := io.MultiReader(bytes.NewReader(data[:at]), iotest.ErrReader(broken))
			if n, err := s.ReadFrom(r); n != int64(at) || !errors.Is(err, broken) || errors.Is(err, filter.ErrCorrupt) {
				t.Errorf("read failing at %d: %d, %v", at, n, err)
			}
		}
	})
}

func TestClaimedSizeIsNotAllocated(t *testing.T) {
	forKinds(t, blockedKinds, func(t *testing.T, k kind) {
		data := patched(vector(k), 16, 1<<30)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, streamErr := k.zero().(streamer).ReadFrom(iotest.HalfReader(bytes.NewReader(data)))
		err := k.zero().UnmarshalBinary(data)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
			t.Errorf("allocated %d bytes for %d of input", used, len(data))
		}
		if !errors.Is(err, filter.ErrCorrupt) || !errors.Is(streamErr, filter.ErrCorrupt) {
			t.Errorf("errors: %v, %v", err, streamErr)
		}
	})
}
