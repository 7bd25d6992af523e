package sstable

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func checkKeys(t *testing.T, r *Reader, span base.Range, want int, tolerance float64) {
	t.Helper()
	_, keys, err := r.Estimate(span)
	if must(t, err); math.Abs(float64(keys)-float64(want)) > tolerance*float64(want) {
		t.Errorf("%q has %d keys, and the estimate is %d", span, want, keys)
	}
}

func TestEstimateTellsSmallKeysFromLargeValues(t *testing.T) {
	for _, value := range [][]byte{noise(256 << 10), make([]byte, 256<<10), noise(3000)} {
		for _, prefix := range []string{"large/", "very large/"} { // before and after
			entries := append(puts("small/", 20_000, 1, []byte("v")), puts(prefix, 20, 1, value)...)
			slices.SortFunc(entries, func(a, b base.Entry) int { return bytes.Compare(a.Key, b.Key) })
			data := write(t, sampleOptions(S2), entries)
			r := open(t, data, ReaderOptions{})
			checkKeys(t, r, prefixRange("small/"), 20_000, 0.02)
			checkKeys(t, r, prefixRange("small/01"), 10_000, 0.05)
			checkKeys(t, r, prefixRange(prefix), 20, 0.1)
			checkKeys(t, r, base.Range{}, len(entries), 0)
			if size, _, err := r.Estimate(base.Range{}); err != nil || size != int64(len(data)) {
				t.Errorf("the table has %d bytes, and the estimate is %d (error: %v)", len(data), size, err)
			}
		}
	}
}

func TestEstimateWithoutAProfileCountsLargeBlocksAsOneKey(t *testing.T) {
	entries := append(puts("a/", 20_000, 1, []byte("v")), puts("b/", 20, 1, noise(256<<10))...)
	r := open(t, write(t, WriterOptions{}, entries), ReaderOptions{})
	r.profile = nil
	checkKeys(t, r, prefixRange("a/"), 20_000, 0)
	checkKeys(t, r, prefixRange("b/"), 20, 0)
}

func TestEstimateOfMixedTenantsStaysCloseWithAShortProfile(t *testing.T) {
	rng, random := rand.New(rand.NewPCG(1, 2)), noise(10_000)
	var entries []base.Entry
	live := make([]int, 40)
	for tenant := range live {
		most := []int{8, 100, 2000, 10_000}[rng.IntN(4)] // sizes vary within a tenant too, so its blocks do
		for _, e := range puts(fmt.Sprintf("%02d/", tenant), 100_000/(most/2+20)+100, 2, nil) {
			e.Value = random[:rng.IntN(most)]
			if tenant%3 == 0 && rng.IntN(2) == 0 {
				entries = append(entries, base.Entry{Key: e.Key, Seq: 3, Expiry: base.Never})
			} else {
				live[tenant]++
			}
			entries = append(entries, e)
		}
	}
	r := open(t, write(t, WriterOptions{}, entries), ReaderOptions{})
	p, err := r.decodeProfile()
	if must(t, err); len(p) > maxSegments || len(p) < maxSegments/2 {
		t.Errorf("%d segments", len(p))
	}
	for tenant, want := range live {
		checkKeys(t, r, prefixRange(fmt.Sprintf("%02d/", tenant)), want, 0.3)
	}
}

func TestSampleFollowsTheBytes(t *testing.T) {
	value := noise(20_000)
	var entries []base.Entry
	for seq := 640; seq > 0; seq-- { // a fifth of the bytes
		entries = append(entries, put("hot", seq, value[:1000]))
	}
	for i := range 64 { // 64 periods, each half one value and half many
		entries = append(entries, put(fmt.Sprintf("p%02d/large", i), 1, value))
		entries = append(entries, puts(fmt.Sprintf("p%02d/small", i), 100, 1, value[:190])...)
	}
	r := open(t, write(t, WriterOptions{}, entries), ReaderOptions{})
	for _, n := range []int{80, 800} {
		ranges, err := r.Sample(n)
		must(t, err)
		again, err := open(t, write(t, WriterOptions{}, entries), ReaderOptions{}).Sample(n)
		must(t, err)
		if len(ranges) != n || !reflect.DeepEqual(ranges, again) ||
			!slices.IsSortedFunc(ranges, func(a, b base.Range) int { return bytes.Compare(a.Start, b.Start) }) {
			t.Fatalf("%d ranges of %d, which vary or are out of order", len(ranges), n)
		}
		var hot, large int
		for _, span := range ranges {
			switch seqs, _ := scan(t, r, span, 1000, false); {
			case len(seqs) == 0 || len(seqs) > 6:
				t.Fatalf("%q has %d keys", span, len(seqs))
			case span.Contains([]byte("hot")):
				hot++
			case bytes.HasSuffix(span.Start, []byte("large")):
				large++
			}
		}
		if math.Abs(float64(hot)/float64(n)-0.2) > 0.02 || math.Abs(float64(large)/float64(n)-0.4) > 0.15 {
			t.Errorf("of %d ranges, %d have the hot key and %d a large value", n, hot, large)
		}
	}
}

func TestLongSharedPrefixesStayOutOfTheDirectory(t *testing.T) {
	for _, c := range []struct{ length, groups, keys int }{{4 << 10, 1, 5000}, {4 << 10, 100, 50}, {60 << 10, 1, 300}} {
		var entries []base.Entry
		for group := range c.groups {
			entries = append(entries, puts(fmt.Sprintf("%03d%s", group, noise(c.length)), c.keys, 1, noise(100))...)
		}
		data := write(t, WriterOptions{}, entries)
		r := open(t, data, ReaderOptions{})
		must(t, r.Verify(context.Background()))
		if raw := r.props.RawBytes; r.Size() > raw/50 || int64(len(data)) > raw/4 {
			t.Errorf("%+v: %d bytes take %d in the file and %d in memory", c, raw, len(data), r.Size())
		}
	}
}
