package crash

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestWritesResumeWhenAFullDiskIsFreed(t *testing.T) {
	if testing.Short() {
		t.Skip("fills a disk")
	}
	dir := os.Getenv(childDirVar)
	if dir == "" {
		cmd := childCommand(t, t.Name(), t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS} // so that no mount outlives it
		runChild(t, cmd)
		return
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=24m"); err != nil {
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	for _, sync := range []bool{false, true} {
		fillAndFree(t, dir, sync)
	}
}

func fillAndFree(t *testing.T, dir string, sync bool) {
	ballast, store := filepath.Join(dir, "ballast"), filepath.Join(dir, "store")
	Must(t, os.WriteFile(ballast, make([]byte, 18<<20), 0o600))
	opts := &winnow.Options{MemoryBudget: 2 << 20, Sync: sync}
	db := OpenStore(t, store, opts)
	want, puts := Model{}, 0
	random := rand.NewChaCha8([32]byte{})
	put := func() error {
		e := winnow.Entry{Key: Key(puts), Value: make([]byte, 2000)}
		_, _ = random.Read(e.Value)
		err := db.Put(e.Key, e.Value)
		if err == nil {
			want[string(e.Key)] = e
			puts++
		}
		return err
	}
	for refused := 0; refused < 20; {
		if err := put(); err != nil {
			WantErr(t, err, syscall.ENOSPC)
			refused++
		}
	}
	WantErr(t, db.Health(), syscall.ENOSPC)
	WantWhole(t, db, want)

	Must(t, db.Close())
	db = OpenStore(t, store, opts)
	older := winnow.Range{End: Key(puts / 2)}
	Must(t, db.DeleteRange(older))
	want.Apply(winnow.Op{Kind: winnow.OpDeleteRange, Range: older}, Epoch)
	for range puts / 4 {
		Must(t, put())
	}
	for put() == nil {
	}

	Must(t, os.Remove(ballast))
	for range 1000 {
		Must(t, put())
	}
	for deadline := time.Now().Add(time.Minute); db.Health() != nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	Must(t, errors.Join(db.Health(), db.Check(context.Background()), db.Close()))
	db = OpenStore(t, store, opts)
	WantWhole(t, db, want)
	Must(t, errors.Join(db.Close(), os.RemoveAll(store)))
}
