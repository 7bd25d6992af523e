package crash

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// A keyedRun takes an encrypted store through all that writes a file, and through changes of its key.
type keyedRun struct {
	t      *testing.T
	sync   bool
	disk   *faultfs.Disk
	fsys   *faultfs.Injector
	search *Search

	keys          [][]byte // one of which must open the store
	round, synced int      // the last that was written, and that is durable
	created       bool
}

func newKeyedRun(t *testing.T, sync bool) *keyedRun {
	r := &keyedRun{t: t, sync: sync, disk: faultfs.NewDisk(faultfs.Options{}), keys: [][]byte{EncryptionKey(0)}, round: -1, synced: -1}
	r.search = &Search{Secrets: [][]byte{[]byte("key000000"), []byte("a secret"), EncryptionKey(0), EncryptionKey(1), EncryptionKey(2)}}
	r.fsys = faultfs.Inject(r.disk, nil)
	r.search.Watch(r.fsys)
	return r
}

func (r *keyedRun) open(fsys vfs.FS, dir string, key []byte) (*winnow.DB, error) {
	opts := WithKey(Tiny(), key)
	opts.Sync, opts.Compression, opts.FeedBytes, opts.Filter.Uniform = r.sync, winnow.NoCompression, 4<<10, true
	return TryOpen(dir, opts, OnFS(fsys), Stepped, ManifestRoom(200))
}

// write goes on after an error, which a failed write must not make unsafe.
func (r *keyedRun) write(db *winnow.DB) {
	for range 6 {
		if WriteRound(db, r.round+1) == nil {
			r.round++
		}
	}
	if space, err := db.Keyspace("a secret name", nil); err == nil {
		_ = space.Put(Key(r.round), append(Noise(r.round, 3000), "a secret value"...))
	}
	if db.Sync() == nil {
		r.synced = r.round
	}
}

func (r *keyedRun) run() {
	db, err := r.open(r.fsys, "store", r.keys[0])
	if err != nil {
		return
	}
	r.created = true
	for i := 1; i <= 2; i++ {
		r.write(db)
		if r.keys = append(r.keys, EncryptionKey(i)); db.ChangeKey(EncryptionKey(i)) == nil {
			r.keys = r.keys[len(r.keys)-1:]
		}
	}
	// The checkpoint has the same keys, and goes on to write files of the same numbers.
	if CheckpointOn(context.Background(), db, r.fsys, "checkpoint") == nil {
		for _, key := range r.keys {
			if twin, err := r.open(r.fsys, "checkpoint", key); err == nil {
				_, _ = WriteRound(twin, r.round+1), twin.Close()
			}
		}
	}
	r.write(db)
	_, _ = db.Compact(context.Background(), winnow.Range{}), db.Close()
}

// examine recovers an image, and writes to it. It returns which of the keys opened it.
func (r *keyedRun) examine(image *faultfs.Disk) int {
	spareOpens := r.repairsWithoutManifest(image.ProcessDeath())
	fsys := faultfs.Inject(image, nil)
	r.search.Watch(fsys)
	opened := -1
	for i := range 3 {
		db, err := r.open(fsys, "store", EncryptionKey(i))
		if errors.Is(err, winnow.ErrKey) {
			continue
		}
		Must(r.t, err)
		if opened >= 0 || r.created && !slices.ContainsFunc(r.keys, func(k []byte) bool { return slices.Equal(k, EncryptionKey(i)) }) {
			r.t.Fatalf("key %d opens the store", i)
		}
		opened = i
		if last := WantWholeRounds(r.t, db); last < r.synced {
			r.t.Fatalf("the store ends at round %d, and %d was synced", last, r.synced)
		}
		Must(r.t, errors.Join(db.Put(Key(1), nil), db.Check(context.Background()), db.Close()))
	}
	if opened < 0 || spareOpens >= 0 && spareOpens != opened {
		r.t.Fatalf("key %d opens the store, and key %d its spare envelope", opened, spareOpens)
	}
	if got := r.repairsWithoutManifest(image); got != opened {
		r.t.Fatalf("after an Open with key %d, key %d opens the spare envelope", opened, got)
	}
	return opened
}

// repairsWithoutManifest returns the key with which a repair gets past the envelope, or -1.
func (r *keyedRun) repairsWithoutManifest(image *faultfs.Disk) int {
	if err := image.Remove(filepath.Join("store", manifest.FileName)); !errors.Is(err, fs.ErrNotExist) {
		Must(r.t, err)
	}
	DirImage{manifest.FileName: nil}.WriteTo(r.t, image, "store")
	for i := range 3 { // the new store's place is taken, so the repair ends there
		if _, err := RepairWithKey(context.Background(), image, "store", "store", EncryptionKey(i)); errors.Is(err, fs.ErrExist) {
			return i
		}
	}
	return -1
}

func (r *keyedRun) wantNothingGivenAway(usesBefore int64) {
	searched, found := r.search.Result()
	uses, reused := CheckNonces()
	if Must(r.t, errors.Join(found, reused)); searched == 0 || uses == usesBefore {
		r.t.Fatalf("%d bytes were searched, and %d nonces seen", searched, uses-usesBefore)
	}
}

func TestAnEncryptedStoreOpensWithOneKeyAfterACrashAnywhere(t *testing.T) {
	SkipUnderRace(t)
	for _, sync := range []bool{false, true} {
		uses, _ := CheckNonces()
		r, dice := newKeyedRun(t, sync), rand.New(rand.NewPCG(1, 2))
		duringChange := map[int]bool{}
		r.fsys.SetHook(func(op faultfs.Op) error {
			if op.Kind.Mutates() {
				for _, image := range []*faultfs.Disk{r.disk.ProcessDeath(), r.disk.PowerLoss(dice.Uint64())} {
					if opened := r.examine(image); len(r.keys) > 1 {
						duringChange[opened] = true
					}
				}
			}
			return nil
		})
		r.run()
		if r.wantNothingGivenAway(uses); len(duringChange) != 3 || r.synced != 17 {
			t.Errorf("crashes during ChangeKey left the keys %v, and the rounds ended at %d", duringChange, r.synced)
		}
	}
}

func TestNoNonceIsUsedAgainAfterAFailureAnywhere(t *testing.T) {
	SkipUnderRace(t)
	for _, sync := range []bool{false, true} {
		uses, _ := CheckNonces()
		for at, reached := 0, true; reached; at += Sized(1, 3) {
			r, left := newKeyedRun(t, sync), at
			r.fsys.SetHook(func(op faultfs.Op) error {
				if !op.Kind.Mutates() {
					return nil
				} else if left--; left == -1 {
					return faultfs.Short(syscall.EIO)
				}
				return nil
			})
			r.run()
			reached = left < 0
			r.examine(r.disk.PowerLoss(uint64(at)))
			r.wantNothingGivenAway(uses)
		}
	}
}
