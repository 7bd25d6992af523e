package cost

import (
	"errors"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestEncryptionAddsLittleToTablesAndNoReads(t *testing.T) {
	var stored, blocks [2]int64
	for i, key := range [][]byte{nil, EncryptionKey(1)} {
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		fsys.HideMap(true)
		db := OpenStore(t, "store", &winnow.Options{EncryptionKey: key, MemoryBudget: 16 << 20}, OnFS(fsys), Stepped)
		for k := 0; k < 20_000; k += 2 {
			Must(t, db.Put(Key(k), Noise(k, 100)))
		}
		Must(t, db.Flush())
		var before winnow.Stats
		for range 2 { // the first pass loads the filters
			fsys.ResetReads()
			before = db.Stats()
			for k := 1; k < 20_000; k += 2 {
				WantErr(t, ErrorOf(db.Get(Key(k))), winnow.ErrNotFound)
			}
		}
		stored[i], blocks[i] = StoredBytes(t, fsys), db.Stats().BlocksRead-before.BlocksRead
		others := before.CacheMisses - db.Stats().CacheMisses
		for _, r := range fsys.Reads() {
			others += r.Calls
		}
		if others != 0 {
			t.Errorf("%d reads were not of data blocks", others)
		}
		Must(t, errors.Join(db.Check(t.Context()), db.Close()))
	}
	if stored[1] > stored[0]*103/100 || blocks[1] > blocks[0] {
		t.Errorf("plain and encrypted: %d bytes, and %d blocks read for absent keys", stored, blocks)
	}
}

func TestAPlainStoreEncryptsNothing(t *testing.T) {
	before, _ := CheckNonces()
	db := MemStore(t, Tiny(), Stepped)
	PutRange(t, db, 0, 500, 1, Noise(1, 100))
	BackupOf(t, db)
	Must(t, db.Close())
	if after, _ := CheckNonces(); after != before {
		t.Errorf("%d parts were encrypted", after-before)
	}
}
