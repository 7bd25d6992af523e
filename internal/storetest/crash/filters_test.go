package crash

import (
	"errors"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// The simulation's tables are too small for either kind of filter.
func TestDenseFiltersAndAutomaticPrefixesSurviveACrashAtEveryOperation(t *testing.T) {
	open := func(fsys vfs.FS, format int) *winnow.DB {
		opts := &winnow.Options{MemoryBudget: 1 << 20, Format: format, Filter: winnow.FilterOptions{Dense: format == 2}}
		return OpenStore(t, "store", opts, OnFS(fsys), Stepped)
	}
	disk := faultfs.NewDisk(faultfs.Options{})
	rows, want := OwnerRows()
	db := open(disk, 1)
	Must(t, errors.Join(db.Write(rows), db.Close()))

	var crashes []*faultfs.Disk
	db = open(faultfs.Inject(disk, func(op faultfs.Op) error {
		if op.Kind.Mutates() && op.Index%int64(Sized(1, 4)) == 0 {
			crashes = append(crashes, disk.ProcessDeath(), disk.PowerLoss(uint64(op.Index)))
		}
		return nil
	}), 2)
	Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), db.Write(rows), db.Flush(), db.Close()))

	seen := map[bool]int{}
	for _, image := range crashes {
		db := open(image, 2)
		WantOwners(t, db, want)
		f := db.Stats().Filter
		Must(t, errors.Join(db.Check(t.Context()), db.Close()))
		if seen[f.DenseBytes > 0 && f.ScanSkips > 0]++; f.Damaged > 0 {
			t.Errorf("a crash has left the filters %+v", f)
		}
	}
	if seen[true] == 0 || seen[false] == 0 {
		t.Errorf("%d crashes left the new filters, and %d the old", seen[true], seen[false])
	}
}
