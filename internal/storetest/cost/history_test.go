package cost

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestLogsThatRecoveryKeepsGiveUpTheirReservedSpace(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{Reserve: true})
	open := func() *winnow.DB {
		return OpenStore(t, "store", &winnow.Options{FeedBytes: 1 << 20}, OnFS(disk), Stepped)
	}
	for i := range 3 {
		Must(t, open().Put(Key(i), nil))
		disk = disk.ProcessDeath()
	}
	db := open()
	s := db.Stats().Feed
	Must(t, db.Close())
	if files, size := FileSizes(t, disk, "*.feed"); files != 3 || size != s.Bytes {
		t.Errorf("%d files take %d bytes, of which %d count against FeedBytes", files, size, s.Bytes)
	}
}

func TestTheNamesOfDroppedKeyspacesCostOnePassOverTheHistory(t *testing.T) {
	const keyspaces = 40
	var read atomic.Int64
	db := OpenStore(t, "store", &winnow.Options{FeedBytes: 1 << 30}, OnFS(countingReads(vfs.NewMem(), &read)), Stepped)
	for i := range keyspaces {
		k, err := db.Keyspace(fmt.Sprint(i), nil)
		Must(t, err)
		Must(t, k.Put(Key(i), nil))
	}
	PutRange(t, db, 0, 1000, 1, Noise(0, 1000))
	for i := range keyspaces {
		Must(t, db.DropKeyspace(fmt.Sprint(i)))
	}
	Must(t, db.Flush())
	s, replica := db.Stats().Feed, Replica{}
	read.Store(0)
	Must(t, ErrorOf(replica.Follow(t.Context(), db, s.Oldest, s.Position)))
	if read.Load() > 3*s.Bytes || len(replica) != 1 {
		t.Errorf("read %d bytes of a history of %d, and has %d keyspaces", read.Load(), s.Bytes, len(replica))
	}
}
