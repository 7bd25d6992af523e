package winnow

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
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
	must(t, os.WriteFile(ballast, make([]byte, 18<<20), 0o600))
	opts := &Options{MemoryBudget: 2 << 20, Sync: sync}
	db, want, random := openStore(t, store, opts), model{}, rand.NewChaCha8([32]byte{})
	put := func() error {
		e := Entry{Key: key(len(want)), Value: make([]byte, 2000)}
		_, _ = random.Read(e.Value)
		err := db.Put(e.Key, e.Value)
		if err == nil {
			want[string(e.Key)] = e
		}
		return err
	}
	for refused := 0; refused < 20; {
		if err := put(); err != nil {
			wantErr(t, err, syscall.ENOSPC)
			refused++
		}
	}
	wantErr(t, db.Health(), syscall.ENOSPC)
	wantWhole(t, db, want)

	must(t, os.Remove(ballast))
	for range 1000 {
		must(t, put())
	}
	for deadline := time.Now().Add(time.Minute); db.Health() != nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	must(t, errors.Join(db.Health(), db.Check(context.Background()), db.Close()))
	db = openStore(t, store, opts)
	wantWhole(t, db, want)
	must(t, errors.Join(db.Close(), os.RemoveAll(store)))
}
