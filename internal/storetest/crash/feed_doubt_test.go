package crash

import (
	"errors"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// After a failed sync a reader sees the manifest's edit, and can sync it without an error or an effect.
func TestAnotherProcessDoesNotTrustAFlushThatFailed(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	fsys := faultfs.Inject(disk, nil)
	db := OpenStore(t, "store", nil, OnFS(fsys), Stepped)
	Must(t, db.Put(Key(0), []byte("unsynced")))
	cursor := Cursor(OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(disk)))
	defer cursor.Close()
	wantWrites := func(when string, want int) {
		t.Helper()
		b, err := cursor.Next()
		if Must(t, err); b.Count != want {
			t.Fatalf("%s, the feed gives %d writes", when, b.Count)
		}
	}
	wantWrites("before a sync", 0)

	fsys.SetHook(faultfs.FailOnce(faultfs.On("MANIFEST*", faultfs.OpSync), syscall.EIO))
	WantErr(t, db.Flush(), syscall.EIO)
	lost := false
	for seed := range uint64(20) {
		recovered := OpenStore(t, "store", nil, OnFS(disk.PowerLoss(seed)), Stepped)
		has, err := recovered.Has(Key(0))
		Must(t, errors.Join(err, recovered.Close()))
		lost = lost || !has
	}
	if !lost {
		t.Fatal("no power loss takes the write")
	}
	wantWrites("after a flush that failed", 0)
	Must(t, db.Flush())
	wantWrites("after a flush", 1)
}
