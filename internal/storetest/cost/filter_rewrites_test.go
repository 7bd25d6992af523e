package cost

import (
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestCompactLeavesNoFilterToRewrite(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		memtable        int64
		keys, valueSize int
	}{
		"fewer keys than a memtable may hold": {4 << 20, 3000, 8},
		"large values":                        {1 << 20, 2000, 1000},
		"several levels":                      {64 << 10, 60_000, 40},
	} {
		for _, f := range []winnow.FilterOptions{{}, {Dense: true}} {
			t.Run(fmt.Sprintf("%s/dense=%v", name, f.Dense), func(t *testing.T) {
				if c.keys > 10_000 {
					SkipIfShort(t)
				}
				opts := &winnow.Options{MemoryBudget: 16 << 20, MemtableSize: c.memtable, Compression: winnow.NoCompression, Filter: f}
				db := MemStore(t, opts, Stepped)
				value := make([]byte, c.valueSize)
				for i := range c.keys {
					Must(t, db.Put(binary.BigEndian.AppendUint64(nil, uint64(i)*0x9E3779B97F4A7C15), value))
				}
				for range 2 { // down through the levels, and then in place
					Must(t, errors.Join(db.Flush(), db.Compact(t.Context(), winnow.Range{})))
					before := db.Stats()
					Must(t, db.WaitForCompaction(t.Context()))
					if again := db.Stats().TableBytesWritten - before.TableBytesWritten; again > 0 {
						t.Errorf("Compact left %.2f bits per key, and %d bytes were written again", before.Filter.BitsPerKey, again)
					}
				}
			})
		}
	}
}
