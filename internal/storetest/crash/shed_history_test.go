package crash

import (
	"errors"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// With no room even for an edit, the history's files go while the manifest still names them.
func TestHistoryThatAFullDiskTookIsAGapAndNoDamage(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	fsys := faultfs.Inject(disk, nil)
	db := openWithHistory(t, fsys, false, false)
	PutRange(t, db, 0, 10, 1, []byte("value"))
	Must(t, errors.Join(db.Flush(), db.Put(Key(10), nil)))
	fsys.SetHook(faultfs.FailAlways(faultfs.On("*", faultfs.OpCreate, faultfs.OpWrite), syscall.ENOSPC))
	WantErr(t, db.Flush(), syscall.ENOSPC)
	WantErr(t, db.Put(Key(11), make([]byte, 8<<10)), syscall.ENOSPC)
	for Tick(db); Step(db); {
	}
	if kept, _ := FileSizes(t, disk, "*.feed"); kept > 0 {
		t.Fatalf("%d logs are still kept", kept)
	}
	for _, db := range []*winnow.DB{db, openWithHistory(t, disk.ProcessDeath(), false, true), openWithHistory(t, disk.ProcessDeath(), false, false)} {
		Must(t, db.Check(t.Context()))
		WantErr(t, ErrorOf(Replica{}.Follow(t.Context(), db, winnow.Position{}, db.Stats().Feed.Position)), winnow.ErrGap)
		_ = db.Close() // the first has no room
	}
}
