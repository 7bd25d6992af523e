package winnow

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

var crashLog = manifest.Path("store", 1, manifest.LogExt)

// crashBackEnds runs test on a disk where logs are mapped, and on one where they are written.
func crashBackEnds(t *testing.T, test func(t *testing.T, disk *faultfs.Disk)) {
	t.Run("mapped", func(t *testing.T) { test(t, faultfs.NewDisk(faultfs.Options{MapWritable: true})) })
	t.Run("pwrite", func(t *testing.T) { test(t, faultfs.NewDisk(faultfs.Options{})) })
}

func crashOpen(t *testing.T, fsys vfs.FS, sync bool) *DB {
	t.Helper()
	return openStore(t, "store", &Options{MemtableSize: 256 << 10, Sync: sync}, onFS(fsys), stepped)
}

// crashEntries returns the entries numbered from 0 up to n.
func crashEntries(n int) (entries []Entry) {
	for i := range n {
		entries = append(entries, Entry{Key: key(i), Value: fmt.Appendf(nil, "value %d.", i)})
	}
	return entries
}

func crashPut(t *testing.T, db *DB, entries []Entry) {
	t.Helper()
	for _, e := range entries {
		must(t, db.Put(e.Key, e.Value))
	}
}

func crashWantHeld(t *testing.T, db *DB, want []Entry) {
	t.Helper()
	got, err := scanAll(db.Scan(Range{}))
	must(t, err)
	wantEntries(t, got, want)
}

// crashWantRecovered opens the store on image, and closes it again.
func crashWantRecovered(t *testing.T, image vfs.FS, want []Entry) {
	t.Helper()
	db := crashOpen(t, image, false)
	crashWantHeld(t, db, want)
	must(t, db.Close())
}

func crashRead(t *testing.T, fsys vfs.FS, path string) []byte {
	t.Helper()
	file, err := fsys.Open(path)
	must(t, err)
	size, err := file.Size()
	must(t, err)
	data := make([]byte, size)
	_, err = file.ReadAt(data, 0)
	must(t, errors.Join(err, file.Close()))
	return data
}

// crashWith returns what the death of the process leaves of disk, but with data at path.
func crashWith(t *testing.T, disk *faultfs.Disk, path string, data []byte) *faultfs.Disk {
	t.Helper()
	image := disk.ProcessDeath()
	must(t, image.Remove(path))
	file, err := image.Create(path)
	must(t, err)
	_, err = file.WriteAt(data, 0)
	must(t, errors.Join(err, file.Sync(), file.Close()))
	return image
}

func TestLogCutAtAnyByteKeepsWholeBatchesAndLaterWrites(t *testing.T) {
	disk, entries := faultfs.NewDisk(faultfs.Options{}), crashEntries(6)
	db := crashOpen(t, disk, false)
	var ends []int
	for _, pair := range [][]Entry{entries[:2], entries[2:4], entries[4:]} {
		var b Batch
		for _, e := range pair {
			b.Put(e.Key, e.Value)
		}
		must(t, db.Write(&b))
		ends = append(ends, len(crashRead(t, disk, crashLog)))
	}
	log, whole := crashRead(t, disk, crashLog), 0
	for cut := range len(log) + 1 {
		if cut == ends[whole/2] {
			whole += 2
		}
		image, later := crashWith(t, disk, crashLog, log[:cut]), Entry{Key: key(9), Value: []byte("later")}
		db := crashOpen(t, image, false)
		crashPut(t, db, []Entry{later})
		crashWantRecovered(t, image.ProcessDeath(), append(entries[:whole:whole], later))
		must(t, db.Close())
	}
}

func TestLogThatEndsInZerosOrIsEmptyOpens(t *testing.T) {
	disk, entries := faultfs.NewDisk(faultfs.Options{}), crashEntries(10)
	crashPut(t, crashOpen(t, disk, false), entries)
	log := crashRead(t, disk, crashLog)
	for _, zeros := range []int{0, 1, 4, 5, 21, 4096, 1 << 20} {
		crashWantRecovered(t, crashWith(t, disk, crashLog, append(bytes.Clone(log), make([]byte, zeros)...)), entries)
		crashWantRecovered(t, crashWith(t, disk, crashLog, make([]byte, zeros)), nil)
	}
}

func TestFlippedBitInASyncedRecordIsErrCorrupt(t *testing.T) {
	for _, sync := range []bool{false, true} {
		disk, entries := faultfs.NewDisk(faultfs.Options{}), crashEntries(1000)
		db := crashOpen(t, disk, sync)
		crashPut(t, db, entries[:9])
		from := len(crashRead(t, disk, crashLog))
		crashPut(t, db, entries[9:10])
		to := len(crashRead(t, disk, crashLog))
		crashPut(t, db, entries[10:])
		must(t, db.Sync())
		for bit := 8 * from; bit < 8*to; bit++ {
			log := crashRead(t, disk, crashLog)
			log[bit/8] ^= 1 << (bit % 8)
			_, err := tryOpen("store", tiny(), onFS(crashWith(t, disk, crashLog, log)), stepped)
			if wantErr(t, err, ErrCorrupt); !strings.Contains(err.Error(), crashLog) {
				t.Fatalf("the error does not name the log: %v", err)
			}
		}
	}
}

func TestEmptyOrZeroedManifestIsNeverAnEmptyStore(t *testing.T) {
	disk, path := faultfs.NewDisk(faultfs.Options{}), filepath.Join("store", manifest.FileName)
	wantRefusal := func() {
		t.Helper()
		missing := disk.ProcessDeath()
		must(t, missing.Remove(path))
		zeroed := crashWith(t, disk, path, make([]byte, len(crashRead(t, disk, path))))
		for _, image := range []*faultfs.Disk{missing, zeroed, crashWith(t, disk, path, nil)} {
			for _, opts := range []*Options{nil, {ReadOnly: true}, nil} { // a refusal must not clear the way
				_, err := tryOpen("store", opts, onFS(image), stepped)
				wantErr(t, err, ErrCorrupt)
			}
		}
	}
	db := crashOpen(t, disk, true)
	crashPut(t, db, crashEntries(10))
	wantRefusal()
	must(t, db.Close())
	wantRefusal()
}

func TestUnreadableLogIsNotTakenForAnUnusedOne(t *testing.T) {
	disk, path := faultfs.NewDisk(faultfs.Options{}), filepath.Join("store", manifest.FileName)
	db := crashOpen(t, disk, true)
	early := crashRead(t, disk, path)
	crashPut(t, db, crashEntries(10))
	for at, failed := int64(0), true; failed; at++ {
		fsys := faultfs.Inject(crashWith(t, disk, path, early), faultfs.FailOnce(faultfs.From(at), syscall.EIO))
		if _, err := tryOpen("store", nil, onFS(fsys), stepped); !errors.Is(err, syscall.EIO) {
			wantErr(t, err, ErrCorrupt)
		}
		failed = fsys.Stats().Failed > 0
	}
}

func TestSyncedWritesSurviveTheLossOfUnsyncedNames(t *testing.T) {
	crashBackEnds(t, func(t *testing.T, disk *faultfs.Disk) {
		db, entries := crashOpen(t, disk, false), crashEntries(3)
		for i, persist := range []func() error{db.Sync, db.Flush, db.Close} {
			crashPut(t, db, entries[i:i+1])
			must(t, persist())
			for seed := range uint64(20) { // two in seven lose every such name
				crashWantRecovered(t, disk.PowerLoss(seed), entries[:i+1])
			}
		}
	})
}

func TestUnsyncedPutSurvivesTheProcess(t *testing.T) {
	crashBackEnds(t, func(t *testing.T, disk *faultfs.Disk) {
		db, entries := crashOpen(t, disk, false), crashEntries(5)
		for i := range entries {
			crashPut(t, db, entries[i:i+1])
			crashWantRecovered(t, disk.ProcessDeath(), entries[:i+1])
		}
	})
}

func TestOpenFreesADiskThatADeadLoadHasFilled(t *testing.T) {
	disk, entries := faultfs.NewDisk(faultfs.Options{}), crashEntries(10_000)
	db := crashOpen(t, disk, false)
	crashPut(t, db, entries[:10])
	load := db.NewLoader()
	defer load.Close()
	for _, e := range entries {
		must(t, load.Put(e.Key, e.Value))
	}
	image := disk.ProcessDeath()
	full, err := image.List("store")
	must(t, err)
	crashWantRecovered(t, faultfs.Inject(image, func(op faultfs.Op) error {
		if names, _ := image.List("store"); op.Kind == faultfs.OpCreate && len(names) >= len(full) {
			return syscall.ENOSPC
		}
		return nil
	}), entries[:10])
}
