package cost

import (
	"fmt"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestEstimateTellsUnlikeRangesApart(t *testing.T) {
	ranges := []struct {
		prefix          string
		keys, valueSize int
	}{{"a/", 5000, 20}, {"b/", 20, 100_000}, {"c/", 500, 1000}, {"d/", 5000, 0}, {"e/", 100, 5000}}
	inBothFormats(t, func(t *testing.T, format int) {
		db := MemStore(t, &winnow.Options{Format: format, MemoryBudget: 32 << 20, Compression: winnow.NoCompression}, Stepped)
		for _, r := range ranges {
			for i := range r.keys {
				Must(t, db.Put(fmt.Appendf(nil, "%s%06d", r.prefix, i), valueOf(i, r.valueSize)))
			}
		}
		for _, place := range []string{"the memtable", "tables"} {
			for _, r := range ranges {
				got, err := db.Estimate(winnow.Prefix([]byte(r.prefix)))
				Must(t, err)
				keys, values := int64(r.keys), int64(r.keys*r.valueSize)
				if got.Keys < keys*3/4 || got.Keys > keys*5/4 || got.Bytes < values*3/4 || got.Bytes > (values+16*keys)*5/4 {
					t.Errorf("%d values of %d bytes in %s are estimated as %+v", r.keys, r.valueSize, place, got)
				}
			}
			Must(t, db.Compact(t.Context(), winnow.Range{}))
		}
	})
}
