package migrate

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
)

// newBolt makes a file that holds users/7, users/admins/1 and the empty bucket jobs.
func newBolt(t *testing.T, mode fs.FileMode) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "old.db")
	old, err := bbolt.Open(file, 0o600, nil)
	must(t, err)
	must(t, old.Update(func(tx *bbolt.Tx) error {
		users, err := tx.CreateBucket([]byte("users"))
		must(t, err)
		_, err = tx.CreateBucket([]byte("jobs"))
		must(t, err)
		admins, err := users.CreateBucket([]byte("admins"))
		must(t, err, users.Put([]byte("7"), []byte("Ada")))
		return admins.Put([]byte("1"), []byte("Bob"))
	}), old.Close(), os.Chmod(file, mode))
	return file
}

func TestBucketsBecomeKeyspacesAndNestedOnesPrefixes(t *testing.T) {
	dir := t.TempDir()
	must(t, fromBolt(t.Context(), newBolt(t, 0o600), dir))
	db := openStore(t, dir)
	if names, err := db.Keyspaces(); err != nil || !slices.Equal(names, []string{"jobs", "users"}) {
		t.Fatalf("got the keyspaces %q, %v", names, err)
	}
	users, err := db.Keyspace("users", nil)
	must(t, err)
	for key, want := range map[string]string{"7": "Ada", "admins/1": "Bob"} {
		if got, err := users.Get([]byte(key)); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", key, got, err)
		}
	}
}

func TestPrivateBoltFileGivesAPrivateStore(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no permission bits")
	}
	for _, mode := range []fs.FileMode{0o600, 0o400} {
		dir := t.TempDir()
		must(t, fromBolt(t.Context(), newBolt(t, mode), dir))
		entries, err := os.ReadDir(dir)
		if err != nil || len(entries) == 0 {
			t.Fatal("found no files:", err)
		}
		for _, entry := range entries {
			info, err := entry.Info()
			must(t, err)
			if info.Mode() != 0o600 {
				t.Errorf("from a file of mode %v, %s has %v", mode, entry.Name(), info.Mode())
			}
		}
	}
}
