package cost

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestOnlyReadingAValueTouchesItsBlobFile(t *testing.T) {
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20}, OnFS(fsys), Stepped)
	PutRange(t, db, 0, 100, 2, Noise(0, 20_000))
	Must(t, db.Flush())
	fsys.SetHook(faultfs.FailAlways(faultfs.On("*"+manifest.BlobExt), syscall.EIO))
	for i := range 100 {
		if has, err := db.Has(Key(i)); err != nil || has != (i%2 == 0) {
			t.Fatalf("Has(%d) = %v, %v", i, has, err)
		}
	}
	keys, err := ScanAll(db.Scan(winnow.Range{}, winnow.KeysOnly(), winnow.Reverse()))
	it := db.NewIterator(winnow.Range{})
	for it.Next() {
	}
	Must(t, errors.Join(err, it.Close(), ErrorOf(db.Explain(Key(2))), ErrorOf(db.Estimate(winnow.Range{Start: Key(9)})),
		db.Put(Key(2), nil, winnow.KeepTTL()), ErrorOf(db.PutIfAbsent(Key(4), nil))))
	if len(keys) != 50 || db.Stats().Blobs.Reads > 0 || fsys.Stats().Failed > 0 {
		t.Errorf("%d keys were listed, and %d values read", len(keys), db.Stats().Blobs.Reads)
	}
	WantErr(t, ErrorOf(db.Get(Key(0))), syscall.EIO)
	fsys.SetHook(nil)
	WantValue(t, db, Key(0), string(Noise(0, 20_000)))
}

func TestGetAppendOfALargeValueAllocatesNothingOfItsSize(t *testing.T) {
	SkipIfShort(t)
	const size = 4 << 20
	db := OpenStore(t, t.TempDir(), &winnow.Options{MemoryBudget: 32 << 20}, Stepped)
	Must(t, errors.Join(db.Put(Key(0), Noise(0, size)), db.Put(Key(1), make([]byte, size)), db.Flush()))
	dst := make([]byte, 0, size)
	allocated := allocatedBy(func() {
		for i := range 10 {
			got, err := db.GetAppend(dst, Key(i%2))
			if err != nil || len(got) != size {
				t.Fatalf("read %d bytes: %v", len(got), err)
			}
		}
	})
	if allocated > size/2 {
		t.Errorf("ten reads allocated %d bytes", allocated)
	}
}

func TestPutOfALargeValueAllocatesOnlyItsPlaceInTheMemtable(t *testing.T) {
	SkipIfShort(t)
	const size, puts = 4 << 20, 5
	db := OpenStore(t, t.TempDir(), &winnow.Options{MemoryBudget: 128 << 20}, Stepped)
	value := Noise(0, size)
	Must(t, db.Put(nil, nil))
	if allocated := allocatedBy(func() { PutRange(t, db, 0, puts, 1, value) }); allocated > (puts+1)*size {
		t.Errorf("%d puts allocated %d bytes", puts, allocated)
	}
}

// A churn is a store whose values' sizes follow from their keys.
type churn struct {
	*testing.T
	db    *winnow.DB
	fsys  vfs.FS
	clock FakeClock
	keys  int
	size  func(i int) int
}

func newChurn(t *testing.T, keys int, size func(int) int) *churn {
	c := &churn{T: t, fsys: vfs.NewMem(), keys: keys, size: size}
	c.db = OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, MemtableSize: 128 << 10, Now: c.clock.Now}, OnFS(c.fsys), Stepped)
	return c
}

var noise = Noise(0, 1<<20)

func (c *churn) put(i int, opts ...winnow.PutOption) {
	Must(c, c.db.Put(Key(i), noise[i*509%(len(noise)/2):][:c.size(i)], opts...))
	for Step(c.db) {
	}
}

// each calls do for the keys in a shuffled order.
func (c *churn) each(seed uint64, do func(i int)) {
	for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(c.keys) {
		do(i)
	}
}

// spaceRatio returns the size of the files for each byte of live data, once the store has settled.
func (c *churn) spaceRatio() float64 {
	Must(c, errors.Join(c.db.Flush(), c.db.WaitForCompaction(c.Context())))
	live := 0
	for e, err := range c.db.Scan(winnow.Range{}) {
		Must(c, err)
		live += len(e.Key) + len(e.Value)
	}
	return float64(StoredBytes(c, c.fsys)) / float64(live)
}

func TestASettledStoreTakesAtMostAQuarterMoreThanItsLiveData(t *testing.T) {
	SkipUnderRace(t)
	shapes := map[string]func(int) int{
		"large": func(int) int { return 4096 },
		"mixed": func(i int) int { return []int{300, 300, 1000, 2500, 300, 5000, 20_000}[i%7] },
	}
	// Each kills the next twentieth of the keys.
	kills := map[string]func(c *churn, step int){
		"overwritten": func(c *churn, step int) {
			for i := step; i < c.keys; i += 20 {
				c.put(i)
			}
		},
		"deleted": func(c *churn, step int) { deleteEach(c, c.db, step, c.keys, 20) },
		"range-deleted": func(c *churn, step int) {
			Must(c, c.db.DeleteRange(winnow.Range{End: Key((step + 1) * c.keys / 20)}))
		},
		"expired": func(c *churn, _ int) { c.clock.Advance(time.Hour) },
	}
	for shape, size := range shapes {
		for way, kill := range kills {
			t.Run(shape+"/"+way, func(t *testing.T) {
				c := newChurn(t, Sized(1000, 400), size)
				c.each(1, func(i int) {
					if way == "expired" {
						c.put(i, winnow.WithTTL(time.Duration(1+i%20)*time.Hour))
					} else {
						c.put(i)
					}
				})
				worst := 0.0
				for step := range Sized(16, 6) {
					kill(c, step)
					worst = max(worst, c.spaceRatio())
				}
				if t.Logf("at most %.3f", worst); worst > 1.25 {
					t.Errorf("the store has taken %.3f times its live data", worst)
				}
			})
		}
	}
}

func TestABusyStoreRewritesFewLargeValuesAndBoundsItsGarbage(t *testing.T) {
	const size = 4096
	c := newChurn(t, Sized(2000, 600), func(int) int { return size })
	for pass := range uint64(2) {
		c.each(pass, func(i int) { c.put(i) })
	}
	if got := c.db.Stats().WriteAmplification; got > 2.2 {
		t.Errorf("writing each key twice cost %.2f bytes for each of the user's", got)
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var most int64
	for range 3 * c.keys {
		c.put(rng.IntN(c.keys))
		most = max(most, c.db.Stats().Blobs.Bytes)
	}
	ratio := float64(most) / float64(c.keys*size)
	if t.Logf("at most %.2f times the live data, for a write amplification of %.2f", ratio, c.db.Stats().WriteAmplification); ratio > 2.75 {
		t.Errorf("the blob files have taken %.2f times the live data", ratio)
	}
}

func TestManyTinyFlushesLeaveFewBlobFiles(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 64 << 20}, OnFS(fsys), Stepped)
	for i := range Sized(300, 100) {
		Must(t, errors.Join(db.Put(Key(i*7919%10007), Noise(i, 3000)), db.Flush(), db.WaitForCompaction(t.Context())))
	}
	if files, _ := FileSizes(t, fsys, "*"+manifest.BlobExt); files > 10 {
		t.Errorf("%d blob files", files)
	}
}

func TestDeletingLargeValuesIsAWayOutOfAFullDisk(t *testing.T) {
	for _, size := range []int{5000, 100_000} {
		for way, stride := range map[string]int{"every other key": 2, "one key in five": 5, "a range": 0} {
			t.Run(fmt.Sprint(size, "/", way), func(t *testing.T) {
				disk := faultfs.NewDisk(faultfs.Options{})
				disk.SetCapacity(int64(Sized(16, 8)) << 20)
				db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 2 << 20}, OnFS(disk), Stepped)
				const spread = 10007
				var stored []int
				fill := func() (added int) {
					for ; ; added++ {
						i := (len(stored) + 1) * 7919 % spread
						if err := db.Put(Key(i), noise[i:][:size]); err != nil {
							WantErr(t, err, syscall.ENOSPC)
							return added
						}
						stored = append(stored, i)
					}
				}
				first := fill()
				gone := func(n int) bool { return stride == 0 && stored[n] < spread/3 || stride > 0 && n%stride == 0 }
				if stride == 0 {
					Must(t, db.DeleteRange(winnow.Range{End: Key(spread / 3)}))
				}
				deleted := 0
				for n := range first {
					if gone(n) {
						if deleted++; stride > 0 {
							Must(t, db.Delete(Key(stored[n])))
						}
					}
				}
				if again := fill(); again < deleted*2/3 {
					t.Errorf("after %d of %d values were deleted there is room for %d", deleted, first, again)
				}
				for n, i := range stored {
					if n >= first || !gone(n) {
						WantValue(t, db, Key(i), string(noise[i:][:size]))
					}
				}
			})
		}
	}
}
