package winnow

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"
)

func TestEstimateIsCloseAndReadsNoBlock(t *testing.T) {
	const keys, valueSize = 20_000, 100
	db := memStore(t, &Options{MemtableSize: 512 << 10, Compression: NoCompression}, stepped)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(keys) {
		must(t, db.Put(key(i), make([]byte, valueSize)))
	}
	check := func(r Range, want float64) {
		t.Helper()
		got, err := db.Estimate(r)
		must(t, err)
		size := want * float64(len(key(0))+valueSize)
		if math.Abs(float64(got.Keys)-want) > 0.05*want || math.Abs(float64(got.Bytes)-size) > 0.1*size {
			t.Errorf("%q: %+v, want about %.0f keys and %.0f bytes", r, got, want, size)
		}
	}
	check(Range{}, keys)
	check(Range{key(5000), key(9000)}, 4000)
	check(Range{Start: key(15_000)}, 5000)
	check(Range{key(9000), key(5000)}, 0)
	check(Prefix([]byte("other")), 0)
	if s := db.Stats(); s.BlocksRead != 0 || s.MemtableBytes == 0 || s.Flushes == 0 {
		t.Errorf("want data in both memtables and tables, and no block read: %+v", s)
	}

	must(t, db.DeleteRange(Range{End: key(10_000)}))
	must(t, db.Compact(context.Background(), Range{}))
	check(Range{}, 10_000)
	must(t, db.Close())
	_, err := db.Estimate(Range{})
	wantErr(t, err, ErrClosed)
}
