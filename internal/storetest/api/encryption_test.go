package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

var firstKey, secondKey = EncryptionKey(1), EncryptionKey(2)

// putSecrets makes every kind of write, with the word "secret" in each key, value, name and bound.
func putSecrets(t *testing.T, db *winnow.DB) {
	key := func(i int) []byte { return fmt.Appendf(nil, "secret%06d", i) }
	space, err := db.Keyspace("secret-space", &winnow.KeyspaceOptions{Merge: winnow.Concat()})
	Must(t, err)
	l := db.NewLoader()
	for i := range 3000 {
		Must(t, l.Put(key(i*7919%3000), append(Noise(i, 100), "secret"...))) // out of order, so it spills
	}
	Must(t, l.Commit(t.Context()))
	for i := range 300 {
		Must(t, db.Put(key(i*13), append(Noise(i, []int{10, 3000, 40_000}[i%7/3]), "secret"...)))
		Must(t, space.Merge(key(i%40), []byte("secret")))
	}
	Must(t, db.DeleteRange(winnow.Range{Start: key(100), End: key(900)}))
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	Must(t, db.Put(key(1), []byte("secret, and only in the log")))
}

func replicaIn(t *testing.T, dir string, key []byte, tweaks ...Tweak) Replica {
	t.Helper()
	db := OpenStore(t, dir, &winnow.Options{EncryptionKey: key, ReadOnly: true}, tweaks...)
	if got := db.Stats().Encrypted; got != (key != nil) {
		t.Fatalf("Stats.Encrypted is %t in %s", got, dir)
	}
	r, _ := ReplicaOf(t, db)
	Must(t, errors.Join(db.Check(t.Context()), db.Close()))
	return r
}

func TestNothingThatAnEncryptedStoreWritesCanBeRead(t *testing.T) {
	for _, key := range [][]byte{nil, firstKey} { // the plain store shows that the search finds what is there
		fsys := faultfs.Inject(faultfs.NewDisk(faultfs.Options{MapWritable: true}), nil)
		searches := map[string]*Search{}
		for _, kind := range []string{".log", ".sst", ".blob", ".tmp", ".envelope", ".backup"} {
			searches[kind] = &Search{Secrets: [][]byte{[]byte("secret"), firstKey, secondKey}}
		}
		fsys.SetWatcher(func(name string, written []byte) { searches[filepath.Ext(name)].In(name, written) })
		opts := &winnow.Options{EncryptionKey: key, MemoryBudget: 512 << 10, Compression: winnow.NoCompression, FeedBytes: 1 << 20}
		db := OpenStore(t, "store", opts, OnFS(fsys), Stepped)
		putSecrets(t, db)
		want, _ := ReplicaOf(t, db)
		stream := BackupOf(t, db)
		searches[".backup"].In("the backup", stream)
		Must(t, CheckpointOn(t.Context(), db, fsys, "checkpoint"))
		Must(t, RestoreOn(t.Context(), fsys, "restored", opts, bytes.NewReader(stream)))
		Must(t, CopyWith(t.Context(), db, "copy", opts, OnFS(fsys)))
		Must(t, db.Close())
		Must(t, ErrorOf(RepairWithKey(t.Context(), fsys, "store", "repaired", key)))
		for _, dir := range []string{"store", "checkpoint", "restored", "copy", "repaired"} {
			WantReplica(t, replicaIn(t, dir, key, OnFS(fsys)), want)
		}
		for kind, s := range searches {
			if searched, err := s.Result(); key != nil && (searched == 0 || err != nil) || key == nil && searched > 0 && err == nil {
				t.Errorf("in %d bytes of %s, encrypted %t: %v", searched, kind, key != nil, err)
			}
		}
	}
}

func TestTheWrongKeyChangesNoByte(t *testing.T) {
	for _, c := range []struct {
		name       string
		has, given []byte
	}{
		{"wrong", firstKey, secondKey},
		{"missing", firstKey, nil},
		{"needless", nil, firstKey},
		{"empty", nil, []byte{}},
		{"short", firstKey, firstKey[:16]},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := vfs.NewMem()
			db := OpenStore(t, "store", WithKey(Tiny(), c.has), OnFS(live), Stepped)
			PutRange(t, db, 0, 200, 1, []byte("value"))
			image := ReadImage(t, live, "store") // with logs to recover
			delete(image, manifest.LockName)
			fsys := image.Mount(t)
			for _, readOnly := range []bool{false, true} {
				WantErr(t, ErrorOf(TryOpen("store", &winnow.Options{EncryptionKey: c.given, ReadOnly: readOnly}, OnFS(fsys))), winnow.ErrKey)
			}
			WantErr(t, ErrorOf(RepairWithKey(t.Context(), fsys, "store", "new", c.given)), winnow.ErrKey)
			WantErr(t, RestoreOn(t.Context(), fsys, "new", WithKey(Tiny(), c.given), bytes.NewReader(BackupOf(t, db))), winnow.ErrKey)
			WantErr(t, ErrorOf(fsys.Stat("new")), fs.ErrNotExist)
			image.WantIn(t, fsys, "store")
		})
	}
}

func TestEncryptionNeedsFormat2(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	WantErr(t, ErrorOf(winnow.Open(dir, &winnow.Options{EncryptionKey: firstKey, Format: 1})), errors.ErrUnsupported)
	WantErr(t, ErrorOf(os.Stat(dir)), fs.ErrNotExist)

	old := OpenStore(t, dir, &winnow.Options{Format: 1})
	Must(t, old.Put(Key(1), []byte("value")))
	Must(t, old.Copy(t.Context(), dir+"2", &winnow.Options{EncryptionKey: firstKey}))
	WantValue(t, OpenStore(t, dir+"2", &winnow.Options{EncryptionKey: firstKey}), Key(1), "value")
}

func TestChangeKeyRewritesOnlyTheEnvelope(t *testing.T) {
	fsys := vfs.NewMem()
	given := bytes.Clone(firstKey)
	db := OpenStore(t, "store", &winnow.Options{EncryptionKey: given}, OnFS(fsys), Stepped)
	clear(given) // the store has its own copy
	putSecrets(t, db)
	want, _ := ReplicaOf(t, db)
	reader := OpenStore(t, "store", &winnow.Options{EncryptionKey: firstKey, ReadOnly: true}, OnFS(fsys))
	Must(t, CheckpointOn(t.Context(), db, fsys, "before"))
	older, before := BackupOf(t, db), ReadImage(t, fsys, "store")

	WantErr(t, db.ChangeKey(nil), winnow.ErrKey)
	WantErr(t, db.ChangeKey(given), winnow.ErrKey) // which has been wiped
	WantErr(t, db.ChangeKey([]byte("short")), winnow.ErrKey)
	WantErr(t, reader.ChangeKey(secondKey), winnow.ErrReadOnly)
	WantErr(t, MemStore(t, nil).ChangeKey(secondKey), winnow.ErrKey)
	Must(t, db.ChangeKey(secondKey))
	for name, data := range ReadImage(t, fsys, "store") {
		if same := bytes.Equal(data, before[name]); same == (name == manifest.FileName || name == manifest.EnvelopeName) {
			t.Errorf("%s is as it was: %t", name, same)
		}
	}

	Must(t, CheckpointOn(t.Context(), db, fsys, "after"))
	Must(t, RestoreOn(t.Context(), fsys, "older", WithKey(Tiny(), firstKey), bytes.NewReader(older)))
	Must(t, RestoreOn(t.Context(), fsys, "newer", WithKey(Tiny(), secondKey), bytes.NewReader(BackupOf(t, db))))
	for dir, key := range map[string][]byte{"store": secondKey, "before": firstKey, "after": secondKey, "older": firstKey, "newer": secondKey} {
		WantReplica(t, replicaIn(t, dir, key, OnFS(fsys)), want)
	}
	WantErr(t, ErrorOf(TryOpen("store", &winnow.Options{EncryptionKey: firstKey, ReadOnly: true}, OnFS(fsys))), winnow.ErrKey)

	Must(t, errors.Join(db.Put(Key(1), []byte("later")), db.Flush(), reader.Refresh()))
	WantValue(t, reader, Key(1), "later")
	Must(t, db.Close())
	WantErr(t, db.ChangeKey(firstKey), winnow.ErrClosed)
}

func TestACopyEncryptsDecryptsAndRetiresAKey(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, filepath.Join(dir, "plain"), &winnow.Options{FileMode: 0o600})
	putSecrets(t, db)
	want, _ := ReplicaOf(t, db)
	for i, key := range [][]byte{firstKey, secondKey, nil} {
		to, opts := filepath.Join(dir, fmt.Sprint(i)), &winnow.Options{EncryptionKey: key}
		Must(t, db.Copy(t.Context(), to, opts))
		WantErr(t, db.Copy(t.Context(), to, opts), fs.ErrExist)
		WantReplica(t, replicaIn(t, to, key), want)
		db = OpenStore(t, to, opts)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	WantErr(t, db.Copy(ctx, filepath.Join(dir, "canceled"), nil), context.Canceled)
	WantErr(t, ErrorOf(os.Stat(filepath.Join(dir, "canceled"))), fs.ErrNotExist)
}

func TestTheFeedOfAnEncryptedStoreIsReadByItsWriterAndByOthers(t *testing.T) {
	fsys, rng := vfs.NewMem(), rand.New(rand.NewPCG(1, 2))
	opts := &winnow.Options{EncryptionKey: firstKey, MemoryBudget: 256 << 10, MemtableSize: 16 << 10, FeedBytes: 1 << 30}
	db := OpenStore(t, "store", opts, OnFS(fsys))
	reader := OpenStore(t, "store", &winnow.Options{EncryptionKey: firstKey, ReadOnly: true}, OnFS(fsys))
	for round := range 3 {
		for range 150 {
			Must(t, RandomCommit(db, rng))
		}
		Must(t, errors.Join(db.Sync(), reader.Refresh()))
		want, end := ReplicaOf(t, db)
		for _, source := range []*winnow.DB{db, reader} {
			followed := Replica{}
			Must(t, ErrorOf(followed.Follow(t.Context(), source, winnow.Position{}, end)))
			WantReplica(t, followed, want)
		}
		refreshed, _ := ReplicaOf(t, reader)
		WantReplica(t, refreshed, want)
		opts.EncryptionKey = EncryptionKey(10 + round)
		Must(t, errors.Join(db.ChangeKey(opts.EncryptionKey), db.Close()))
		db = OpenStore(t, "store", opts, OnFS(fsys))
	}
}

func TestNothingPrintedShowsTheKey(t *testing.T) {
	var out bytes.Buffer
	key := []byte("0123456789abcdefghijklmnopqrstuv")
	opts := &winnow.Options{EncryptionKey: key, MemoryBudget: 1234567, Logger: slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", opts, OnFS(fsys), Stepped)
	Must(t, errors.Join(db.Put(Key(1), nil), db.Flush(), db.ChangeKey(key)))
	_, wrong := TryOpen("store", &winnow.Options{EncryptionKey: firstKey, ReadOnly: true}, OnFS(fsys))
	_, long := winnow.Open("store", &winnow.Options{EncryptionKey: append(key[:32:32], '\n')})
	type settings struct{ Store winnow.Options }
	for _, v := range []any{opts, *opts, settings{*opts}, []*winnow.Options{opts}, db, db.Stats(), wrong, long} {
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q %[1]x\n", v)
		slog.New(slog.NewTextHandler(&out, nil)).Info("text", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("json", "v", v)
		fmt.Fprintln(&out, json.NewEncoder(&out).Encode(v))
	}
	part := key[:6]
	for _, form := range []string{
		string(part), fmt.Sprintf("%x", part), "48 49 50 51", "0x30, 0x31, 0x32", base64.StdEncoding.EncodeToString(part),
	} {
		if strings.Contains(out.String(), form) {
			t.Errorf("the key is shown as %q", form)
		}
	}
	for _, text := range []string{fmt.Sprint(opts), fmt.Sprintf("%#v", *opts)} {
		if !strings.Contains(text, "MemoryBudget:1234567") || !strings.Contains(text, "EncryptionKey:(hidden)") {
			t.Errorf("the options are printed as %s", text)
		}
	}
}

func TestTheKeyChangesBesideWritersAndCheckpoints(t *testing.T) {
	dir, keys := t.TempDir(), [][]byte{firstKey, secondKey}
	db := OpenStore(t, filepath.Join(dir, "store"), WithKey(Tiny(), firstKey))
	var writers sync.WaitGroup
	var errs [2]error
	writers.Go(func() {
		for n := 0; n < 400 && errs[0] == nil; n++ {
			errs[0] = WriteRound(db, n)
		}
	})
	writers.Go(func() {
		for n := 1; n <= 10 && errs[1] == nil; n++ {
			errs[1] = db.ChangeKey(keys[n%2])
		}
	})
	for n := range 4 {
		to := filepath.Join(dir, fmt.Sprint(n))
		Must(t, db.Checkpoint(t.Context(), to))
		checkpoint, err := winnow.Open(to, WithKey(Tiny(), firstKey))
		if errors.Is(err, winnow.ErrKey) {
			checkpoint, err = winnow.Open(to, WithKey(Tiny(), secondKey))
		}
		Must(t, err)
		WantWholeRounds(t, checkpoint)
		Must(t, checkpoint.Close())
	}
	writers.Wait()
	Must(t, errors.Join(errs[0], errs[1], db.Close()))
	if last := WantWholeRounds(t, OpenStore(t, filepath.Join(dir, "store"), WithKey(Tiny(), firstKey))); last != 399 {
		t.Errorf("the store ends at round %d", last)
	}
}
