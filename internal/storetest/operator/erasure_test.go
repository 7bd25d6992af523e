package operator

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// Blocks and index pages leave out what keys share, so the mark comes after the part that differs.
func TestNoFileHoldsWhatWasDeletedAndCompacted(t *testing.T) {
	const people, mark = 5, "PRIVATE"
	for seed := range uint64(Sized(20, 4)) {
		fsys, random := vfs.NewMem(), rand.New(rand.NewPCG(seed, 0))
		opts := &winnow.Options{MemoryBudget: 512 << 10, MemtableSize: 16 << 10, Compression: winnow.NoCompression}
		db := OpenStore(t, "store", opts, OnFS(fsys), Stepped)
		erased := random.IntN(people)
		for range 1 + random.IntN(3000) {
			person, word := random.IntN(people), "public"
			if person == erased {
				word = mark
			}
			key := fmt.Appendf(nil, "person/%d/%03d/%s", person, random.IntN(1000), word)
			switch random.IntN(200) {
			case 0:
				Must(t, db.DeleteRange(winnow.Range{Start: key, End: append(key[:len(key):len(key)], 1)}))
			case 1:
				Must(t, db.Flush())
			case 2, 3:
				Must(t, db.Put(key, bytes.Repeat([]byte(word), 2000)))
			case 4, 5, 6, 7, 8:
				Must(t, db.Delete(key))
			default:
				Must(t, db.Put(key, []byte(word)))
			}
			if random.IntN(4) == 0 {
				Step(db)
			}
		}
		theirs := winnow.Prefix(fmt.Appendf(nil, "person/%d/", erased))
		Must(t, errors.Join(db.DeleteRange(theirs), db.Compact(t.Context(), theirs)))
		for name, data := range ReadImage(t, fsys, "store") {
			if at := bytes.Index(data, []byte(mark)); at >= 0 {
				t.Errorf("seed %d: %s has %q", seed, name, data[max(at-20, 0):at+len(mark)])
			}
		}
	}
}

func TestCompactWaitsForOtherWorkThatHoldsItsOldTables(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		db := OpenStore(t, "store", &winnow.Options{Compression: winnow.NoCompression}, OnFS(fsys))
		other := KeyspaceOf(t, db, "other", nil)
		Must(t, errors.Join(db.Put(Key(0), []byte(private)), other.Put(Key(0), nil), db.Flush()))
		synctest.Wait()
		old := filesWithPrivate(t, fsys)
		if len(old) != 1 {
			t.Fatalf("the data is in %q", old)
		}

		var stalled atomic.Bool
		fsys.SetHook(func(op faultfs.Op) error {
			if faultfs.On("*.sst", faultfs.OpSync)(op) && !stalled.Swap(true) {
				time.Sleep(time.Second)
			}
			return nil
		})
		done := make(chan error, 1)
		go func() { done <- other.Compact(t.Context(), winnow.Range{}) }()
		if synctest.Wait(); !stalled.Load() {
			t.Fatal("the other keyspace is not being compacted")
		}
		Must(t, errors.Join(db.Delete(Key(0)), db.Compact(t.Context(), winnow.Range{})))
		if _, err := fsys.Stat(filepath.Join("store", old[0])); err == nil {
			t.Errorf("%s is still there", old[0])
		}
		Must(t, <-done)
	})
}
