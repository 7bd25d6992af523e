package migrate

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/winnow/winnow"
)

var farExpiry = time.Date(2999, 1, 2, 3, 4, 5, 0, time.UTC)

// badgerPairs has values both in the tables and, from 1 MiB, in the value log.
func badgerPairs() map[string][]byte {
	pairs := map[string][]byte{"empty": {}, "small": []byte("value")}
	random := rand.NewChaCha8([32]byte{})
	for _, key := range []string{"large1", "large2", "large3"} {
		pairs[key] = make([]byte, 2<<20)
		_, _ = random.Read(pairs[key]) // it cannot fail
	}
	return pairs
}

func openBadger(t *testing.T, dir string) *badger.DB {
	t.Helper()
	old, err := badger.Open(badger.DefaultOptions(dir).WithLogger(nil).WithMemTableSize(8 << 20).WithValueLogFileSize(8 << 20))
	must(t, err)
	return old
}

func fillBadger(t *testing.T, dir string) *badger.DB {
	t.Helper()
	old := openBadger(t, dir)
	for key, value := range badgerPairs() {
		must(t, old.Update(func(txn *badger.Txn) error {
			return txn.SetEntry(&badger.Entry{Key: []byte(key), Value: value, ExpiresAt: uint64(farExpiry.Unix())})
		}))
	}
	return old
}

func checkBadgerCopy(t *testing.T, dir string) {
	t.Helper()
	db := openStore(t, t.TempDir())
	must(t, fromBadger(t.Context(), dir, db))
	for key, want := range badgerPairs() {
		if got, expiry, err := db.GetWithExpiry([]byte(key)); err != nil || !bytes.Equal(got, want) || !expiry.Equal(farExpiry) {
			t.Errorf("%s: got %d bytes until %v, %v; want %d bytes", key, len(got), expiry, err, len(want))
		}
	}
}

func TestBadgerIsCopiedWhole(t *testing.T) {
	dir := t.TempDir()
	must(t, fillBadger(t, dir).Close())
	checkBadgerCopy(t, dir)
}

func TestDamagedValueLogCopiesNothing(t *testing.T) {
	overwrite := func(offset int64, data []byte) func(string) error {
		return func(path string) error {
			f, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				return err
			}
			_, err = f.WriteAt(data, offset)
			return errors.Join(err, f.Close())
		}
	}
	for name, damage := range map[string]func(path string) error{
		"missing":     os.Remove,
		"cut":         func(path string) error { return os.Truncate(path, 5<<20) },
		"overwritten": overwrite(3<<20, []byte("other bytes")),
		"zeroed":      overwrite(1<<20, make([]byte, 4<<20)),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, fillBadger(t, dir).Close(), damage(filepath.Join(dir, "000001.vlog")))
			db := openStore(t, t.TempDir())
			if err := fromBadger(t.Context(), dir, db); err == nil || !strings.Contains(err.Error(), "Unable to read") {
				t.Errorf("got %v", err)
			}
			for key := range badgerPairs() {
				if _, err := db.Get([]byte(key)); !errors.Is(err, winnow.ErrNotFound) {
					t.Errorf("%s was copied: %v", key, err)
				}
			}
		})
	}
}

func TestBadgerThatWasNotClosedIsCopiedAfterOneOpen(t *testing.T) {
	live, crashed := t.TempDir(), t.TempDir()
	old := fillBadger(t, live)
	must(t, old.Sync(), os.CopyFS(crashed, os.DirFS(live)), old.Close())
	if err := fromBadger(t.Context(), crashed, openStore(t, t.TempDir())); err == nil || !strings.Contains(err.Error(), "Log truncate required") {
		t.Fatalf("got %v", err)
	}
	must(t, openBadger(t, crashed).Close())
	checkBadgerCopy(t, crashed)
}
