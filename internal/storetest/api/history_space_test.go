package api

import (
	"errors"
	"fmt"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// Another program takes all that is free. The history is far more than the store then needs.
func TestHistoryGivesWayOnAVolumeThatOthersHaveFilled(t *testing.T) {
	const history = 4 << 20
	ends := map[string]func(*winnow.DB, *faultfs.Disk) *faultfs.Disk{
		"stays open": nil,
		"is closed":  func(db *winnow.DB, disk *faultfs.Disk) *faultfs.Disk { Must(t, db.Close()); return disk },
		"is killed":  func(_ *winnow.DB, disk *faultfs.Disk) *faultfs.Disk { return disk.ProcessDeath() },
	}
	for name, end := range ends {
		for _, capacity := range []int64{14 << 20, 4 << 30} { // with a reserve, and without
			t.Run(fmt.Sprint(name, " ", capacity), func(t *testing.T) {
				disk := faultfs.NewDisk(faultfs.Options{})
				disk.SetCapacity(capacity)
				open := func() *winnow.DB {
					return OpenStore(t, "store", &winnow.Options{MemtableSize: 512 << 10, FeedBytes: 1 << 30}, OnFS(disk), Stepped)
				}
				db := open()
				for i := range history / 100_000 {
					Must(t, db.Put(Key(0), Noise(i, 100_000)))
				}
				Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), db.Put(Key(1), []byte("last"))))
				if end != nil {
					disk = end(db, disk)
					disk.SetCapacity(capacity)
				}
				free, total, err := disk.Space()
				Must(t, err)
				if disk.SetCapacity(total - free); end != nil {
					db = open()
				}
				Must(t, db.Put(Key(2), nil))
				WantValue(t, db, Key(1), "last")
			})
		}
	}
}
