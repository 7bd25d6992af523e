package cost

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// valueSizes are the shapes of data: the size of the value of key i.
var valueSizes = map[string]func(i int) int{
	"small": func(int) int { return 200 },
	"large": func(int) int { return 6000 },
	"mixed": func(i int) int { return []int{50, 200, 50, 1000, 200, 50, 20_000}[i%7] },
}

func valueOf(i, size int) []byte { return noise[i*509%(len(noise)/2):][:size] }

// load stores keys from 0 up, until they have so many bytes, and returns their number.
func load(t *testing.T, db *winnow.DB, bytes int, size func(int) int) (keys int) {
	loader := db.NewLoader()
	for ; bytes > 0; keys++ {
		Must(t, loader.Put(Key(keys), valueOf(keys, size(keys))))
		bytes -= size(keys)
	}
	Must(t, errors.Join(loader.Commit(t.Context()), loader.Close()))
	return keys
}

// The queue lies before the data and a counter after it, so that every flush overlaps every table.
func TestAQueueCausesNoWorkOnTheDataThatItSurrounds(t *testing.T) {
	SkipUnderRace(t)
	job := func(i int) []byte { return append([]byte("a/"), Key(i)...) }
	inBothFormats(t, func(t *testing.T, format int) {
		for shape, size := range valueSizes {
			cost := func(bytes int) (written, read int64) {
				fsys := faultfs.Inject(vfs.NewMem(), nil)
				fsys.HideMap(true) // so that every read is counted
				db := OpenStore(t, "store", &winnow.Options{Format: format, MemoryBudget: 1 << 20, MemtableSize: 128 << 10}, OnFS(fsys), Stepped)
				load(t, db, bytes, size)
				settle(t, db)
				fsys.ResetReads()
				still := db.Tables()
				before := db.Stats()
				for i := range Sized(4000, 1500) {
					if Must(t, errors.Join(db.Put(job(i), smallValue), db.Put([]byte("z/done"), job(i)))); i >= 10 {
						pop(t, db, winnow.Prefix([]byte("a/")), job(i-10))
					}
					if catchUp(db); i%200 == 0 {
						settle(t, db)
					}
				}
				after := db.Stats()
				written = after.TableBytesWritten - before.TableBytesWritten
				if user := after.UserBytesWritten - before.UserBytesWritten; written > user {
					t.Errorf("%s: %d bytes of tables for the user's %d", shape, written, user)
				}
				for _, table := range still {
					read += fsys.Reads()["store/"+table.File].Bytes
				}
				return written, read
			}
			n := Sized(800, 400) << 10
			written, read := cost(n)
			written10, read10 := cost(10 * n)
			t.Logf("%s: wrote %d and read %d at N, and %d and %d at 10N", shape, written, read, written10, read10)
			if slack := int64(n / 4); written10 > written+slack || read10 > read+slack {
				t.Errorf("%s: the work follows the data", shape)
			}
		}
	})
}

// A history is a seeded mix of all that an application does.
type history struct {
	*testing.T
	*rand.Rand
	db        *winnow.DB
	clock     FakeClock
	size      func(int) int
	keys      int
	snapshots []*winnow.Snapshot
}

func (h *history) step() {
	i := h.IntN(h.keys)
	if h.IntN(2) == 0 {
		i = h.IntN(h.keys / 20) // some keys are hot
	}
	switch choice := h.IntN(1000); {
	case choice < 600:
		Must(h, h.db.Put(Key(i), valueOf(h.IntN(1e6), h.size(i))))
	case choice < 750:
		Must(h, h.db.Put(Key(i), valueOf(h.IntN(1e6), h.size(i)), winnow.WithTTL(time.Duration(1+h.IntN(h.keys))*time.Second)))
	case choice < 900:
		Must(h, h.db.Delete(Key(i)))
	case choice < 905:
		Must(h, h.db.DeleteRange(winnow.Range{Start: Key(i), End: Key(i + h.IntN(40))}))
	case choice < 907:
		if h.snapshots = append(h.snapshots, h.db.NewSnapshot()); len(h.snapshots) > 3 {
			Must(h, h.snapshots[0].Close())
			h.snapshots = h.snapshots[1:]
		}
	case choice < 908:
		settle(h, h.db)
	default:
		Must(h, ErrorOf(ScanAll(h.db.Scan(winnow.Range{Start: Key(i), End: Key(i + 10)}, winnow.KeysOnly()))))
	}
	h.clock.Advance(time.Second)
	catchUp(h.db)
}

func TestAMixedHistoryBoundsBytesWrittenAndDeadData(t *testing.T) {
	SkipUnderRace(t)
	const memtable, memtables = 64 << 10, 32 // the keys' values would fill so many
	inBothFormats(t, func(t *testing.T, format int) {
		for shape, size := range valueSizes {
			h := &history{T: t, Rand: rand.New(rand.NewPCG(13, uint64(format))), size: size}
			h.db = MemStore(t, &winnow.Options{Format: format, MemoryBudget: 1 << 20, MemtableSize: memtable, Now: h.clock.Now}, Stepped)
			for bytes := 0; bytes < Sized(memtables, memtables/2)*memtable; h.keys++ {
				bytes += size(h.keys)
			}
			for range Sized(5, 3) * h.keys {
				h.step()
			}
			for _, s := range h.snapshots {
				Must(t, s.Close())
			}
			settle(t, h.db)
			s := h.db.Stats()
			written, kept := float64(s.TableBytesWritten)/float64(s.UserBytesWritten), spaceRatio(t, h.db)
			if t.Logf("%s: wrote %.1f times the user's bytes, and keeps %.2f times the live data", shape, written, kept); written > maxWritten || kept > maxKept {
				t.Errorf("%s: that is too much", shape)
			}
		}
	})
}

// The guide's bounds.
const (
	maxWritten = 10   // bytes of tables and blob files for each of the user's, in a store of 32 memtables
	maxKept    = 1.25 // the size of a settled store, over that of the same store compacted
)

// spaceRatio compacts db, and returns by what factor it was larger before.
func spaceRatio(t *testing.T, db *winnow.DB) float64 {
	before := db.Stats().DiskBytes
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	return float64(before) / float64(db.Stats().DiskBytes)
}
