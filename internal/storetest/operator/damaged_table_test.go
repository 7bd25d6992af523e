package operator

import (
	"errors"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestWritesGoOnBesideACorruptBlock(t *testing.T) {
	image, table, want := LargeTable(t)
	regions := image.Regions(t, table)
	image[table][regions[len(regions)/3].Offset+10] ^= 1
	opts := &winnow.Options{MemoryBudget: 256 << 10, MemtableSize: 16 << 10}
	db, err := TryOpen("store", opts, OnFS(image.Mount(t)), Stepped)
	Must(t, err)
	defer db.Close()

	// Every flush overlaps the damaged table, and there are far more than level 0 can hold.
	random := rand.New(rand.NewPCG(1, 1))
	for i := range Sized(30_000, 10_000) {
		e := winnow.Entry{Key: Key(random.IntN(2 * LargeTableKeys)), Value: Key(i)}
		Must(t, db.Put(e.Key, e.Value))
		want[string(e.Key)] = e
		Step(db)
	}
	Must(t, db.WaitForCompaction(t.Context()))
	if err := db.Health(); !errors.Is(err, winnow.ErrCorrupt) || !strings.Contains(err.Error(), table) {
		t.Fatalf("Health is %v", err)
	}
	if runs := db.Stats().Levels[0].Runs; runs > 4 {
		t.Errorf("level 0 has %d runs", runs)
	}
	lost := 0
	for _, e := range want {
		if got, err := db.Get(e.Key); errors.Is(err, winnow.ErrCorrupt) {
			lost++
		} else if err != nil || string(got) != string(e.Value) {
			t.Fatalf("%s is %q: %v", e.Key, got, err)
		}
	}
	if lost > 200 {
		t.Errorf("one block has cost %d keys", lost)
	}

	// Deleting all that the table holds is a way to be rid of it.
	held := winnow.Range{End: Key(LargeTableKeys)}
	Must(t, errors.Join(db.DeleteRange(held), db.Flush(), db.WaitForCompaction(t.Context()), db.Health()))
	want.Apply(winnow.Op{Kind: winnow.OpDeleteRange, Range: held}, Epoch)
	WantWhole(t, db, want)
}

// A damaged table is moved unread, so its damage is not the cause if that fails.
func TestFailureToMoveADamagedTableIsReported(t *testing.T) {
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	db := OpenStore(t, "store", Tiny(), OnFS(fsys), Stepped)
	PutRange(t, db, 0, 20, 1, []byte("value"))
	Must(t, db.Flush())
	for _, table := range Version(db).Tables() {
		table.MarkDamaged(winnow.ErrCorrupt)
	}
	fsys.SetHook(faultfs.FailAlways(faultfs.On("MANIFEST*", faultfs.OpWrite), syscall.EROFS))
	for steps := 0; Step(db); steps++ {
		if steps == 100 {
			t.Fatal("the work is tried again without a pause")
		}
	}
	WantErr(t, db.WaitForCompaction(t.Context()), syscall.EROFS)
	fsys.SetHook(nil)
}
