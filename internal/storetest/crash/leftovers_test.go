package crash

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

var firstLog = manifest.Path("store", 1, manifest.LogExt)

// backEnds runs test on a disk where logs are mapped, and on one where they are written.
func backEnds(t *testing.T, test func(t *testing.T, disk *faultfs.Disk)) {
	t.Run("mapped", func(t *testing.T) { test(t, faultfs.NewDisk(faultfs.Options{MapWritable: true})) })
	t.Run("pwrite", func(t *testing.T) { test(t, faultfs.NewDisk(faultfs.Options{})) })
}

func openOn(t *testing.T, fsys vfs.FS, sync bool) *winnow.DB {
	t.Helper()
	return OpenStore(t, "store", &winnow.Options{MemtableSize: 256 << 10, Sync: sync}, OnFS(fsys), Stepped)
}

// numberedEntries returns the entries numbered from 0 up to n.
func numberedEntries(n int) (entries []winnow.Entry) {
	for i := range n {
		entries = append(entries, winnow.Entry{Key: Key(i), Value: fmt.Appendf(nil, "value %d.", i)})
	}
	return entries
}

func putAll(t *testing.T, db *winnow.DB, entries []winnow.Entry) {
	t.Helper()
	for _, e := range entries {
		Must(t, db.Put(e.Key, e.Value))
	}
}

func wantHeld(t *testing.T, db *winnow.DB, want []winnow.Entry) {
	t.Helper()
	got, err := ScanAll(db.Scan(winnow.Range{}))
	Must(t, err)
	WantEntries(t, got, want)
}

// wantRecovered opens the store on image, and closes it again.
func wantRecovered(t *testing.T, image vfs.FS, want []winnow.Entry) {
	t.Helper()
	db := openOn(t, image, false)
	wantHeld(t, db, want)
	Must(t, db.Close())
}

func readFile(t *testing.T, fsys vfs.FS, path string) []byte {
	t.Helper()
	file, err := fsys.Open(path)
	Must(t, err)
	size, err := file.Size()
	Must(t, err)
	data := make([]byte, size)
	_, err = file.ReadAt(data, 0)
	Must(t, errors.Join(err, file.Close()))
	return data
}

// withFile returns what the death of the process leaves of disk, but with data at path.
func withFile(t *testing.T, disk *faultfs.Disk, path string, data []byte) *faultfs.Disk {
	t.Helper()
	image := disk.ProcessDeath()
	Must(t, image.Remove(path))
	file, err := image.Create(path)
	Must(t, err)
	_, err = file.WriteAt(data, 0)
	Must(t, errors.Join(err, file.Sync(), file.Close()))
	return image
}

func TestLogCutAtAnyByteKeepsWholeBatchesAndLaterWrites(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	entries := numberedEntries(6)
	db := openOn(t, disk, false)
	var ends []int
	for _, pair := range [][]winnow.Entry{entries[:2], entries[2:4], entries[4:]} {
		var b winnow.Batch
		for _, e := range pair {
			b.Put(e.Key, e.Value)
		}
		Must(t, db.Write(&b))
		ends = append(ends, len(readFile(t, disk, firstLog)))
	}
	log := readFile(t, disk, firstLog)
	whole := 0
	for cut := range len(log) + 1 {
		if cut == ends[whole/2] {
			whole += 2
		}
		image := withFile(t, disk, firstLog, log[:cut])
		later := winnow.Entry{Key: Key(9), Value: []byte("later")}
		db := openOn(t, image, false)
		putAll(t, db, []winnow.Entry{later})
		wantRecovered(t, image.ProcessDeath(), append(entries[:whole:whole], later))
		Must(t, db.Close())
	}
}

func TestLogThatEndsInZerosOrIsEmptyOpens(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	entries := numberedEntries(10)
	putAll(t, openOn(t, disk, false), entries)
	log := readFile(t, disk, firstLog)
	for _, zeros := range []int{0, 1, 4, 5, 21, 4096, 1 << 20} {
		wantRecovered(t, withFile(t, disk, firstLog, append(bytes.Clone(log), make([]byte, zeros)...)), entries)
		wantRecovered(t, withFile(t, disk, firstLog, make([]byte, zeros)), nil)
	}
}

func TestFlippedBitInASyncedRecordIsErrCorrupt(t *testing.T) {
	for _, sync := range []bool{false, true} {
		disk := faultfs.NewDisk(faultfs.Options{})
		entries := numberedEntries(1000)
		db := openOn(t, disk, sync)
		putAll(t, db, entries[:9])
		from := len(readFile(t, disk, firstLog))
		putAll(t, db, entries[9:10])
		to := len(readFile(t, disk, firstLog))
		putAll(t, db, entries[10:])
		Must(t, db.Sync())
		for bit := 8 * from; bit < 8*to; bit++ {
			log := readFile(t, disk, firstLog)
			log[bit/8] ^= 1 << (bit % 8)
			_, err := TryOpen("store", Tiny(), OnFS(withFile(t, disk, firstLog, log)), Stepped)
			if WantErr(t, err, winnow.ErrCorrupt); !strings.Contains(err.Error(), firstLog) {
				t.Fatalf("the error does not name the log: %v", err)
			}
		}
	}
}

func TestEmptyOrZeroedManifestIsNeverAnEmptyStore(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	path := filepath.Join("store", manifest.FileName)
	wantRefusal := func() {
		t.Helper()
		missing := disk.ProcessDeath()
		Must(t, missing.Remove(path))
		zeroed := withFile(t, disk, path, make([]byte, len(readFile(t, disk, path))))
		for _, image := range []*faultfs.Disk{missing, zeroed, withFile(t, disk, path, nil)} {
			for _, opts := range []*winnow.Options{nil, {ReadOnly: true}, nil} { // a refusal must not clear the way
				_, err := TryOpen("store", opts, OnFS(image), Stepped)
				WantErr(t, err, winnow.ErrCorrupt)
			}
		}
	}
	db := openOn(t, disk, true)
	putAll(t, db, numberedEntries(10))
	wantRefusal()
	Must(t, db.Close())
	wantRefusal()
}

func TestUnreadableLogIsNotTakenForAnUnusedOne(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	path := filepath.Join("store", manifest.FileName)
	db := openOn(t, disk, true)
	early := readFile(t, disk, path)
	putAll(t, db, numberedEntries(10))
	for at, failed := int64(0), true; failed; at++ {
		fsys := faultfs.Inject(withFile(t, disk, path, early), faultfs.FailOnce(faultfs.From(at), syscall.EIO))
		if _, err := TryOpen("store", nil, OnFS(fsys), Stepped); !errors.Is(err, syscall.EIO) {
			WantErr(t, err, winnow.ErrCorrupt)
		}
		failed = fsys.Stats().Failed > 0
	}
}

func TestSyncedWritesSurviveTheLossOfUnsyncedNames(t *testing.T) {
	backEnds(t, func(t *testing.T, disk *faultfs.Disk) {
		db := openOn(t, disk, false)
		entries := numberedEntries(3)
		for i, persist := range []func() error{db.Sync, db.Flush, db.Close} {
			putAll(t, db, entries[i:i+1])
			Must(t, persist())
			for seed := range uint64(20) { // two in seven lose every such name
				wantRecovered(t, disk.PowerLoss(seed), entries[:i+1])
			}
		}
	})
}

func TestUnsyncedPutSurvivesTheProcess(t *testing.T) {
	backEnds(t, func(t *testing.T, disk *faultfs.Disk) {
		db := openOn(t, disk, false)
		entries := numberedEntries(5)
		for i := range entries {
			putAll(t, db, entries[i:i+1])
			wantRecovered(t, disk.ProcessDeath(), entries[:i+1])
		}
	})
}

func TestOpenFreesADiskThatADeadLoadHasFilled(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	entries := numberedEntries(10_000)
	db := openOn(t, disk, false)
	putAll(t, db, entries[:10])
	load := db.NewLoader()
	defer load.Close()
	for _, e := range entries {
		Must(t, load.Put(e.Key, e.Value))
	}
	image := disk.ProcessDeath()
	full, err := image.List("store")
	Must(t, err)
	wantRecovered(t, faultfs.Inject(image, func(op faultfs.Op) error {
		if names, _ := image.List("store"); op.Kind == faultfs.OpCreate && len(names) >= len(full) {
			return syscall.ENOSPC
		}
		return nil
	}), entries[:10])
}
