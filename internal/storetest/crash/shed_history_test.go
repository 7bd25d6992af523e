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

// History that was given up may hold erased data, so neither EraseHistory nor Open may leave it in silence.
func TestHistoryThatCannotBeRemovedIsAnError(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	fsys := faultfs.Inject(disk, faultfs.FailAlways(faultfs.On("*.feed", faultfs.OpRemove), syscall.EIO))
	db := openWithHistory(t, fsys, false, false)
	Must(t, errors.Join(db.Put(Key(0), nil), db.Flush()))
	for Step(db) {
	}
	WantErr(t, db.EraseHistory(t.Context()), syscall.EIO)
	image := disk.ProcessDeath()
	_ = db.Close() // it cannot remove the file either
	if left, _ := FileSizes(t, image, "*.feed"); left == 0 {
		t.Fatal("no history is left over")
	}

	unreadable := faultfs.Inject(image, faultfs.FailAlways(faultfs.On("*.feed", faultfs.OpOpen), syscall.EMFILE))
	WantErr(t, ErrorOf(TryOpen("store", nil, OnFS(unreadable))), syscall.EMFILE)
	db = openWithHistory(t, image, false, false)
	Must(t, db.Close())
	if left, _ := FileSizes(t, image, "*.feed"); left > 0 {
		t.Fatalf("%d files of history are still there", left)
	}
}
