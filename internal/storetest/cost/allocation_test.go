//go:build !race

package cost

import (
	"errors"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// The race detector makes pools drop what they hold, so these counts mean nothing under it.
func TestSteadyStateAllocatesNothing(t *testing.T) {
	for name, opts := range map[string]winnow.Options{
		"default":    {},
		"keyed zstd": {Compression: winnow.Zstd, Filter: winnow.FilterOptions{Keyed: true}},
		"dense":      {Filter: winnow.FilterOptions{Dense: true}},
		"encrypted":  {EncryptionKey: EncryptionKey(1)},
	} {
		opts.MemoryBudget = 16 << 20
		db := OpenStore(t, t.TempDir(), &opts, Stepped)
		PutLayers(t, db)
		Must(t, db.Put(Key(0), nil))
		counters, err := db.Keyspace("counters", &winnow.KeyspaceOptions{Merge: winnow.SumInt64()})
		Must(t, err)
		one := Int64(1)
		for i := range 102 { // two operands on one key, and enough for a memo on the other
			Must(t, counters.Merge(Key(min(i/2, 1)*2), one))
		}
		var absent, present [][]byte
		for i := range 200 {
			absent, present = append(absent, Key(2*i+1)), append(present, Key(2*i))
		}
		dst := make([]byte, 0, 100)
		for call, c := range map[string]struct {
			keys [][]byte
			do   func(k []byte) error
		}{
			"Get of an absent key":  {absent, func(k []byte) error { return ErrorOf(db.Get(k)) }},
			"Has of an absent key":  {absent, func(k []byte) error { return ErrorOf(db.Has(k)) }},
			"Has":                   {present, func(k []byte) error { return ErrorOf(db.Has(k)) }},
			"GetAppend":             {present, func(k []byte) error { return ErrorOf(db.GetAppend(dst, k)) }},
			"Put":                   {[][]byte{[]byte("put")}, func(k []byte) error { return db.Put(k, k) }},
			"Merge":                 {absent[:1], func(k []byte) error { return counters.Merge(k, one) }},
			"GetAppend of operands": {present[:2], func(k []byte) error { return ErrorOf(counters.GetAppend(dst, k)) }},
			"Delete":                {[][]byte{[]byte("put")}, db.Delete},
		} {
			// Each run makes 200 calls, so that even a rare allocation is not rounded away.
			if n := testing.AllocsPerRun(10, func() {
				for i := range 200 {
					if err := c.do(c.keys[i%len(c.keys)]); !errors.Is(err, winnow.ErrNotFound) {
						Must(t, err)
					}
				}
			}); n > 0 {
				t.Errorf("%s: 200 calls of %s allocate %v times", name, call, n)
			}
		}
	}
}
