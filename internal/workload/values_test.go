package workload

import (
	"bytes"
	"math"
	"testing"

	"github.com/klauspost/compress/s2"
)

func TestCheckCatchesEveryKindOfWrongValue(t *testing.T) {
	key, other := []byte("key"), []byte("other")
	anySize := NewValues(100, 0.5)
	for _, size := range []int{2, 7, 8, 9, 100, 1000, 400_000} {
		values := NewValues(size, 0.5)
		value := values.Append([]byte("x"), key)[1:]
		if len(value) != size || !values.Check(key, value) || !anySize.CheckAnySize(key, value) {
			t.Fatalf("size %d: the right value fails", size)
		}
		if values.Check(other, value) || values.Check(key, nil) || anySize.CheckAnySize(key, value[:size-1]) {
			t.Errorf("size %d: another key's value or a short one passes", size)
		}
		for _, i := range []int{0, size / 2, size - 1} {
			damaged := bytes.Clone(value)
			damaged[i] ^= 1
			if values.Check(key, damaged) {
				t.Errorf("size %d: damage at byte %d passes", size, i)
			}
		}
	}
}

func TestAValueCarriesItsVersion(t *testing.T) {
	key := []byte("key")
	values := NewValues(100, 0.5)
	for _, size := range []int{VersionedSize, 10, 100} {
		for _, want := range []uint64{0, 1, 2, 12345, MaxVersion} {
			value := values.AppendVersion(nil, key, size, want)
			if got, ok := values.Version(key, value); !ok || got != want || len(value) != size {
				t.Fatalf("size %d: version %d reads as %d, %v", size, want, got, ok)
			}
			if values.CheckAnySize(key, value) != (want == 0) {
				t.Errorf("size %d: CheckAnySize misjudges version %d", size, want)
			}
			for bit := range 8 * size {
				damaged := bytes.Clone(value)
				damaged[bit/8] ^= 1 << (bit % 8)
				if _, ok := values.Version(key, damaged); ok {
					t.Errorf("size %d, version %d: damage at bit %d passes", size, want, bit)
				}
			}
		}
	}
}

func TestValuesCompressAsAsked(t *testing.T) {
	for _, size := range []int{100, 1000} {
		for _, ratio := range []float64{0.1, 0.25, 0.5, 0.75, 1} {
			values := NewValues(size, ratio)
			var block []byte
			for record := uint64(0); len(block) < 4000; record++ {
				block = values.Append(block, CounterKeys(16).Append(nil, record))
			}
			got := float64(len(s2.EncodeBetter(nil, block))) / float64(len(block))
			if math.Abs(got-ratio) > 0.13 {
				t.Errorf("size %d: ratio %.2f, want about %.2f", size, got, ratio)
			}
		}
	}
}

func BenchmarkValues(b *testing.B) {
	values, keys := NewValues(100, 0.5), CounterKeys(16)
	key := keys.Append(nil, 1)
	value := values.Append(nil, key)
	b.Run("append", func(b *testing.B) {
		for b.Loop() {
			value = values.Append(value[:0], key)
		}
	})
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			values.Check(key, value)
		}
	})
}
