package crash

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func openAt(fsys vfs.FS, format int) (*winnow.DB, error) {
	return TryOpen("store", &winnow.Options{MemoryBudget: 1 << 20, Format: format}, OnFS(fsys), Stepped)
}

// killedAtFormat1 returns the disk of a store with small and large values in a table and in a log.
func killedAtFormat1(t *testing.T) (*faultfs.Disk, Model) {
	disk, want := faultfs.NewDisk(faultfs.Options{}), Model{}
	db, err := openAt(disk, 1)
	Must(t, err)
	defer db.Close()
	for i := range 8 {
		op := winnow.Op{Kind: winnow.OpPut, Key: Key(i), Value: Noise(i, 10+i%2*5000)}
		Must(t, Perform(db, op))
		if want.Apply(op, Epoch); i == 3 {
			Must(t, db.Flush())
		}
	}
	Must(t, db.Sync())
	return disk.ProcessDeath(), want
}

// wantOldOrNew checks that the store is whole, and that under a manifest of format 1 it has nothing
// of format 2 but the next manifest, which any release removes. It returns the format.
func wantOldOrNew(t *testing.T, disk *faultfs.Disk, want Model, when any) int {
	formats := ReadImage(t, disk, "store").Formats()
	for name, format := range formats {
		if format > formats[manifest.FileName] && name != manifest.TempName {
			t.Fatalf("%v: the formats are %v", when, formats)
		}
	}
	db, err := openAt(disk, 0)
	Must(t, err)
	WantWhole(t, db, want)
	Must(t, db.Close())
	return formats[manifest.FileName]
}

func TestAnUpgradeSurvivesACrashAtEveryOperation(t *testing.T) {
	disk, want := killedAtFormat1(t)
	crashes := map[fmt.Stringer][]*faultfs.Disk{}
	db, err := openAt(faultfs.Inject(disk, func(op faultfs.Op) error {
		if op.Kind.Mutates() {
			crashes[op] = []*faultfs.Disk{disk.ProcessDeath()}
			for seed := range uint64(Sized(4, 1)) {
				crashes[op] = append(crashes[op], disk.PowerLoss(seed+uint64(op.Index)<<8))
			}
		}
		return nil
	}), 2)
	Must(t, err)
	if format := wantOldOrNew(t, disk.PowerLoss(1), want, "after Open"); format != 2 {
		t.Errorf("a power loss after Open leaves format %d", format)
	}
	Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), db.Close()))
	seen := map[int]int{}
	for op, images := range crashes {
		for _, image := range images {
			seen[wantOldOrNew(t, image, want, op)]++
		}
	}
	if seen[1] == 0 || seen[2] == 0 {
		t.Errorf("the crashes left the formats %v", seen)
	}
}

func TestAnUpgradeThatMeetsAFaultFailsOrIsWhole(t *testing.T) {
	killed, want := killedAtFormat1(t)
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		for at, struck := int64(0), true; struck; at++ {
			disk := killed.ProcessDeath()
			fsys := faultfs.Inject(disk, faultfs.FailAlways(func(op faultfs.Op) bool { return op.Index >= at && op.Kind.Mutates() }, cause))
			db, err := openAt(fsys, 2)
			struck = fsys.Stats().Failed > 0
			if format := wantOldOrNew(t, disk.PowerLoss(uint64(at)), want, at); err == nil && format != 2 {
				t.Fatalf("with %v from operation %d on, Open succeeds at format %d", cause, at, format)
			}
			if err == nil {
				_ = db.Close() // the disk is still failing
			}
		}
	}
}
