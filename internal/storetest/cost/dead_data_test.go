package cost

import (
	"errors"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestAnOldReaderKeepsNothingThatItCannotSee(t *testing.T) {
	SkipUnderRace(t)
	const keys = 600
	kills := map[string]func(*testing.T, *winnow.DB, *FakeClock){
		"expired": func(_ *testing.T, _ *winnow.DB, clock *FakeClock) { clock.Advance(time.Hour) },
		"deleted": func(t *testing.T, db *winnow.DB, _ *FakeClock) { deleteEach(t, db, 0, keys, 1) },
		"range-deleted": func(t *testing.T, db *winnow.DB, _ *FakeClock) {
			Must(t, db.DeleteRange(winnow.Prefix([]byte("key"))))
		},
		"overwritten": func(t *testing.T, db *winnow.DB, _ *FakeClock) { PutRange(t, db, 0, keys, 1, nil) },
	}
	readers := map[string]func(*winnow.DB) Readable{
		"snapshot":    func(db *winnow.DB) Readable { return db.NewSnapshot() },
		"transaction": func(db *winnow.DB) Readable { return db.Begin() },
	}
	inBothFormats(t, func(t *testing.T, format int) {
		for way, kill := range kills {
			for name, begin := range readers {
				var clock FakeClock
				db := MemStore(t, &winnow.Options{Format: format, MemoryBudget: 1 << 20, Now: clock.Now}, Stepped)
				Must(t, db.Put([]byte("first"), smallValue))
				old := begin(db)
				for i := range keys {
					Must(t, db.Put(Key(i*7919%keys), valueOf(i, valueSizes["mixed"](i)), winnow.WithTTL(time.Hour)))
					catchUp(db)
				}
				settle(t, db)
				before := db.Stats().DiskBytes
				kill(t, db, &clock)
				settle(t, db)
				if left := db.Stats().DiskBytes; left > before/50 {
					t.Errorf("%s under a %s: %d of %d bytes stay", way, name, left, before)
				}
				WantValue(t, old, []byte("first"), string(smallValue))
			}
		}
	})
}

// After each tenant the store is idle, and nobody calls Compact.
func TestDeletedTenantsGiveTheirSpaceBackAtABoundedCost(t *testing.T) {
	SkipUnderRace(t)
	const tenants = 100
	inBothFormats(t, func(t *testing.T, format int) {
		for shape, size := range valueSizes {
			db := MemStore(t, &winnow.Options{Format: format, MemoryBudget: 8 << 20}, Stepped)
			keys := load(t, db, Sized(4, 2)<<20, size) / tenants
			live := func() (bytes int64) {
				for e, err := range db.Scan(winnow.Range{}, winnow.KeysOnly()) {
					var i int
					for _, digit := range e.Key[len("key"):] {
						i = 10*i + int(digit-'0')
					}
					Must(t, err)
					bytes += int64(size(i))
				}
				return bytes
			}
			first, whole, worst := db.Stats(), live(), 0.0
			for n := range Sized(60, 30) {
				from := n * 37 % tenants * keys
				Must(t, errors.Join(db.DeleteRange(winnow.Range{Start: Key(from), End: Key(from + keys)})))
				settle(t, db)
				worst = max(worst, float64(db.Stats().DiskBytes)/float64(first.DiskBytes)*float64(whole)/float64(live()))
			}
			price := float64(db.Stats().TableBytesWritten-first.TableBytesWritten) / float64(whole-live())
			if t.Logf("%s: at most %.2f times the live data, and %.1f bytes written for each deleted", shape, worst, price); worst > maxKept || price > 10 {
				t.Errorf("%s: that is too much", shape)
			}
		}
	})
}
