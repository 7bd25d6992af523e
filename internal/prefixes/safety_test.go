package prefixes

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

// oddKeys returns families of keys that call for different rules, with keys among them that are
// cut short, empty, very long, or full of separators and 0xFF.
func oddKeys(rng *rand.Rand) [][]byte {
	const alphabet = "\x00\x01//::a0\xfe\xff\xff"
	field := func(n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = alphabet[rng.IntN(len(alphabet))]
		}
		return b
	}
	keys := [][]byte{{}}
	for range 1 + rng.IntN(4) {
		stem := slices.Concat(field(rng.IntN(3)), bytes.Repeat([]byte{'k'}, []int{0, 0, 0, 245, 260}[rng.IntN(5)]))
		owner := []func(int) []byte{text("%d/"), text("%06d"), text("%d:x/"), number("", 3), func(int) []byte { return field(5) }}[rng.IntN(5)]
		row := []func(int) []byte{text("%d"), text("a/%d"), number("", 4), func(int) []byte { return field(4) }}[rng.IntN(4)]
		owners := 1 + rng.IntN(2000)>>rng.IntN(10)
		for range rng.IntN(6000) {
			key := slices.Concat(stem, owner(3*rng.IntN(owners)), row(rng.IntN(3000)))
			if rng.IntN(40) == 0 {
				key = key[:rng.IntN(len(key))]
			}
			keys = append(keys, key)
		}
	}
	return keys
}

func TestNoRangeThatHasAKeyIsRejected(t *testing.T) {
	var f Finder
	rejected, regions := 0, 0
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 1))
		keys := oddKeys(rng)
		x := find(&f, []float64{0.5, 2, 10}[seed%3], keys)
		regions = max(regions, x.regions.Len())
		for _, key := range keys {
			prefix := key[:max(len(key)-rng.IntN(12), 0)]
			for _, span := range []base.Range{
				{Start: key, End: key}, {Start: key, End: base.Successor(key)}, under(prefix),
				{Start: prefix, End: base.Successor(key)}, {Start: key, End: base.PrefixEnd(prefix)},
			} {
				if x.rejects(span) {
					t.Fatalf("seed %d: %q is rejected, though it has %q", seed, span, key)
				}
			}
			if other := bytes.Clone(key); len(other) > 6 {
				other[len(other)-6]++
				if x.rejects(under(other)) {
					rejected++
				}
			}
		}
	}
	if rejected < 10_000 || regions < 4 {
		t.Errorf("only %d ranges were rejected, in tables of at most %d regions", rejected, regions)
	}
}

func TestMalformedRegionsAreRefused(t *testing.T) {
	for name, data := range map[string]string{
		"cut short":           "\x02\x00\x01b\x01\x08",
		"too many rules":      "\x01\x05\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00",
		"fences out of order": "\x03\x00\x01b\x00\x01a\x00",
	} {
		d := base.Decoder{Rest: []byte(data)}
		if r := Decode(&d); !d.Failed || r.Len() > 0 {
			t.Errorf("%s: %d regions", name, r.Len())
		}
	}
}
