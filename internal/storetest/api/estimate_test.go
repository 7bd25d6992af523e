package api

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestEstimateIsCloseAndReadsNoBlock(t *testing.T) {
	const keys, valueSize = 20_000, 100
	db := MemStore(t, &winnow.Options{MemtableSize: 512 << 10, Compression: winnow.NoCompression}, Stepped)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(keys) {
		Must(t, db.Put(Key(i), make([]byte, valueSize)))
	}
	check := func(r winnow.Range, want float64) {
		t.Helper()
		got, err := db.Estimate(r)
		Must(t, err)
		size := want * float64(len(Key(0))+valueSize)
		if math.Abs(float64(got.Keys)-want) > 0.05*want || math.Abs(float64(got.Bytes)-size) > 0.1*size {
			t.Errorf("%q: %+v, want about %.0f keys and %.0f bytes", r, got, want, size)
		}
	}
	check(winnow.Range{}, keys)
	check(winnow.Range{Start: Key(5000), End: Key(9000)}, 4000)
	check(winnow.Range{Start: Key(15_000)}, 5000)
	check(winnow.Range{Start: Key(9000), End: Key(5000)}, 0)
	check(winnow.Prefix([]byte("other")), 0)
	if s := db.Stats(); s.BlocksRead != 0 || s.MemtableBytes == 0 || s.Flushes == 0 {
		t.Errorf("want data in both memtables and tables, and no block read: %+v", s)
	}

	Must(t, db.DeleteRange(winnow.Range{End: Key(10_000)}))
	Must(t, db.Compact(context.Background(), winnow.Range{}))
	check(winnow.Range{}, 10_000)
	Must(t, db.Close())
	_, err := db.Estimate(winnow.Range{})
	WantErr(t, err, winnow.ErrClosed)
}
