package api

import (
	"bytes"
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

const keptKeys, keptSize = 30, 40_000

// putKept writes values that can stay in their log, by puts and batches, with small ones between.
func putKept(t *testing.T, db *winnow.DB) Model {
	want := Model{}
	for i := range keptKeys {
		large := winnow.Entry{Key: Key(i * 7 % keptKeys), Value: Noise(i, keptSize-i*500)}
		small := winnow.Entry{Key: fmt.Appendf(nil, "small/%d", i), Value: []byte("PRIVATE")}
		want[string(large.Key)], want[string(small.Key)] = large, small
		if i%2 == 0 {
			Must(t, errors.Join(db.Put(small.Key, small.Value), db.Put(large.Key, large.Value)))
			continue
		}
		var b winnow.Batch
		b.Put(large.Key, large.Value)
		b.Put(small.Key, small.Value)
		Must(t, db.Write(&b))
	}
	return want
}

func TestIncompressibleLargeValuesAreWrittenOnce(t *testing.T) {
	for _, sync := range []bool{false, true} {
		dir, opts := t.TempDir(), &winnow.Options{Sync: sync, MemoryBudget: 2 << 20}
		db := OpenStore(t, dir, opts, Stepped)
		want := putKept(t, db)
		Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
		if s := db.Stats(); s.WriteAmplification > 1.05 || s.DiskBytes > s.UserBytesWritten*105/100 || s.Blobs.Files < 2 {
			t.Errorf("with Sync %v the store is %+v", sync, s)
		}
		copied, repaired := t.TempDir(), t.TempDir()
		Must(t, errors.Join(db.Checkpoint(t.Context(), copied), db.Close(), ErrorOf(winnow.Repair(t.Context(), dir, repaired))))
		for _, dir := range []string{dir, copied, repaired} {
			WantWhole(t, OpenStore(t, dir, opts), want)
		}
	}
}

func TestALogIsKeptOnlyIfThatWastesLittle(t *testing.T) {
	for name, value := range map[string]func(i int) (key, value []byte){
		"text":        func(i int) ([]byte, []byte) { return Key(i), bytes.Repeat(Noise(i, 100), keptSize/100) },
		"overwritten": func(i int) ([]byte, []byte) { return Key(i / 2), Noise(i, keptSize) },
		"small too":   func(i int) ([]byte, []byte) { return Key(i), Noise(i, []int{keptSize, keptSize / 4}[i%2]) },
	} {
		db := MemStore(t, nil, Stepped)
		for i := range keptKeys {
			Must(t, db.Put(value(i)))
		}
		if Must(t, db.Flush()); db.Stats().Blobs.GarbageBytes > 0 {
			t.Errorf("%s: %+v", name, db.Stats().Blobs)
		}
	}
}

func TestValuesAreCopiedFromALogThatCannotBeKept(t *testing.T) {
	for name, fail := range map[string]faultfs.Hook{
		"no hard links": faultfs.FailAlways(faultfs.On("*", faultfs.OpLink), syscall.EPERM),
		"failed sync":   faultfs.FailAlways(faultfs.On("*"+manifest.LogExt, faultfs.OpSync), syscall.EIO),
		"failed read":   faultfs.FailAlways(faultfs.On("*"+manifest.BlobExt, faultfs.OpRead), syscall.EIO),
	} {
		t.Run(name, func(t *testing.T) {
			fsys := faultfs.Inject(vfs.NewMem(), nil)
			db := OpenStore(t, "store", nil, OnFS(fsys), Stepped)
			want := putKept(t, db)
			fsys.SetHook(fail)
			Must(t, db.Flush())
			fsys.SetHook(nil)
			Must(t, db.WaitForCompaction(t.Context()))
			files, _ := FileSizes(t, fsys, "*"+manifest.BlobExt)
			if WantWhole(t, db, want); db.Stats().Blobs.GarbageBytes > 0 || files != 1 {
				t.Errorf("%d files, and %+v", files, db.Stats().Blobs)
			}
		})
	}
}

func TestAValueThatRotsInItsLogIsFlushedFromMemory(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", nil, OnFS(fsys), Stepped)
	want := putKept(t, db)
	image := ReadImage(t, fsys, "store")
	log := image.Names(manifest.LogExt)[0]
	file, err := fsys.OpenWritable("store/" + log)
	Must(t, err)
	Must(t, errors.Join(ErrorOf(file.WriteAt([]byte("rot"), int64(bytes.Index(image[log], Noise(4, 16))))), file.Close(), db.Flush()))
	if WantWhole(t, db, want); db.Stats().Blobs.Files != 2 {
		t.Errorf("want the log, and a file for one value: %+v", db.Stats().Blobs)
	}
}

func TestErasingReachesTheSmallValuesOfAKeptLog(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", nil, OnFS(fsys), Stepped)
	putKept(t, db)
	if Must(t, db.Flush()); db.Stats().Blobs.BytesWritten > 0 {
		t.Fatal("the log was not kept")
	}
	theirs := winnow.Prefix([]byte("small/"))
	Must(t, errors.Join(db.DeleteRange(theirs), db.Compact(t.Context(), theirs)))
	for name, data := range ReadImage(t, fsys, "store") {
		if bytes.Contains(data, []byte("PRIVATE")) || bytes.Contains(data, []byte("small/1")) {
			t.Errorf("%s has what was erased", name)
		}
	}
}

func TestAKeptLogNeverBlocksTheWayOutOfAFullDisk(t *testing.T) {
	SkipIfShort(t)
	disk := faultfs.NewDisk(faultfs.Options{})
	disk.SetCapacity(32 << 20)
	db := OpenStore(t, "store", nil, OnFS(disk), Stepped)
	keys := 0
	fill := func() (added int) {
		for ; ; added++ {
			if err := db.Put(Key(keys), Noise(keys, 20_000)); err != nil {
				WantErr(t, err, syscall.ENOSPC)
				return added
			}
			keys++
		}
	}
	deleted := fill() / 6
	for i := range deleted {
		Must(t, db.Delete(Key(6*i)))
	}
	if added := fill(); added < deleted*3/4 {
		t.Errorf("after %d deletions, %d more values fit", deleted, added)
	}
}
