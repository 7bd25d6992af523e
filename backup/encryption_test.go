package backup_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func newEncrypted(t *testing.T, key []byte) *live {
	l := &live{t: t, fsys: vfs.NewMem(), opts: WithKey(Tiny(), key), rng: rand.New(rand.NewPCG(1, 2))}
	l.opts.Compression, l.opts.FeedBytes = winnow.NoCompression, 1<<20
	return l.open()
}

func restoreEncrypted(t *testing.T, b backup.Bucket, at time.Time, key []byte) (*live, error) {
	l := &live{t: t, fsys: vfs.NewMem(), opts: WithKey(Tiny(), key), rng: rand.New(rand.NewPCG(3, 4))}
	if err := backup.RestoreWithKey(t.Context(), l.fsys, "store", b, at, key); err != nil {
		if left, _ := l.fsys.List("."); len(left) > 0 {
			t.Fatalf("%q is left after %v", left, err)
		}
		return nil, err
	}
	return l.open(), nil
}

func wantRestored(t *testing.T, b backup.Bucket, m moment, key []byte) *live {
	t.Helper()
	l, err := restoreEncrypted(t, b, m.time, key)
	Must(t, err)
	WantReplica(t, l.moment().content, m.content)
	return l
}

func TestABucketOpensWithTheKeyOfItsBaseAndShowsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := EncryptionKey(1), EncryptionKey(2)
		uses, _ := CheckNonces()
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		// The last three are the name in base64, wherever it starts.
		search := &Search{Secrets: [][]byte{first, second, []byte("key000000"), []byte("secretsecret"), []byte("c2VjcmV0"), []byte("ZWNyZXRz"), []byte("Y3JldHNl")}}
		search.Watch(fsys)
		l, b := newEncrypted(t, first), backup.DirOn(fsys, "bucket")
		l.commit(50)
		s := startStream(t, l.DB, b)
		Must(t, ErrorOf(l.Keyspace("secretsecret", &winnow.KeyspaceOptions{Merge: winnow.Concat()})))
		before := l.second(50)
		Must(t, l.ChangeKey(second))
		l.second(0)
		after := l.second(50)
		Must(t, s.stop())
		wantBases(t, b, 1, 1)

		wantRestored(t, b, before, first)
		wantRestored(t, b, after, second)
		WantErr(t, ErrorOf(restoreEncrypted(t, b, before.time, second)), winnow.ErrKey)
		WantErr(t, ErrorOf(restoreEncrypted(t, b, after.time, first)), winnow.ErrKey)
		WantErr(t, ErrorOf(restoreEncrypted(t, b, after.time, nil)), winnow.ErrKey)

		// A stream that goes on from the bucket makes a base only if the key has changed meanwhile.
		for i, key := range [][]byte{second, first} {
			Must(t, l.ChangeKey(key))
			s = startStream(t, l.DB, b)
			l.second(5)
			after = l.second(5)
			Must(t, s.stop())
			if infos, err := backup.List(t.Context(), b); len(infos) != 2+i {
				t.Fatalf("%v, %v", infos, err)
			}
		}
		Must(t, errors.Join(ErrorOf(backup.Prune(t.Context(), b, time.Now())), backup.Verify(t.Context(), b)))

		// A restored store takes the place of its original.
		l = wantRestored(t, b, after, first)
		s = startStream(t, l.DB, b)
		after = l.second(20)
		Must(t, s.stop())
		wantRestored(t, b, after, first)

		searched, found := search.Result()
		now, reused := CheckNonces()
		if Must(t, errors.Join(found, reused)); searched == 0 || now == uses {
			t.Errorf("%d bytes were searched, and %d nonces seen", searched, now-uses)
		}
	})
}

func TestAPlainBucketRefusesAKey(t *testing.T) {
	b := memBucket()
	Must(t, ErrorOf(backup.Create(t.Context(), MemStore(t, Tiny()), b)))
	WantErr(t, ErrorOf(restoreEncrypted(t, b, time.Time{}, EncryptionKey(1))), winnow.ErrKey)
	WantErr(t, backup.Restore(t.Context(), t.TempDir(), b, &backup.RestoreOptions{EncryptionKey: []byte{}}), winnow.ErrKey)
}

func TestAForgedDescriptionDoesNotPassInAnEncryptedBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := EncryptionKey(1)
		l, b := newEncrypted(t, key), memBucket()
		s := startStream(t, l.DB, b)
		last := l.second(30)
		Must(t, s.stop())
		put := func(name string, data []byte) {
			Must(t, errors.Join(b.Delete(t.Context(), name), b.Put(t.Context(), name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))))
		}
		for _, prefix := range []string{"bases/", "segments/"} {
			var name string
			for o, err := range b.List(t.Context(), prefix) {
				Must(t, err)
				name = o.Name
			}
			object, err := b.Get(t.Context(), name)
			Must(t, err)
			data, err := io.ReadAll(object)
			Must(t, errors.Join(err, object.Close()))
			lines := strings.SplitN(string(data), "\n", 3)
			_, mac, _ := strings.Cut(lines[0], " ")
			earlier := strings.Replace(lines[1], `"time":"2000`, `"time":"1999`, 1)
			for _, forged := range [][2]string{{" " + mac, earlier}, {"", lines[1]}} {
				put(name, fmt.Appendf(nil, "%x%s\n%s\n%s", sha256.Sum256([]byte(forged[1])), forged[0], forged[1], lines[2]))
				WantErr(t, ErrorOf(restoreEncrypted(t, b, time.Time{}, key)), winnow.ErrCorrupt)
				if prefix == "bases/" { // the next base would vouch for its list of files
					WantErr(t, ErrorOf(backup.Create(t.Context(), l.DB, b)), winnow.ErrCorrupt)
				}
			}
			put(name, data)
			wantRestored(t, b, last, key)
		}
	})
}

func TestPrintedRestoreOptionsHideTheKey(t *testing.T) {
	o := backup.RestoreOptions{EncryptionKey: bytes.Repeat([]byte{'x'}, 32)}
	if text := fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]d %#v", o, &o); strings.Count(text, "EncryptionKey:(hidden)") != 6 {
		t.Error(text)
	}
}
