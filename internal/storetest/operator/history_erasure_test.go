package operator

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

const private = "PRIVATE"

func filesWithPrivate(t *testing.T, fsys vfs.FS) (names []string) {
	for name, data := range ReadImage(t, fsys, "store") {
		if bytes.Contains(data, []byte(private)) {
			names = append(names, name)
		}
	}
	return names
}

func firstChange(t *testing.T, db *winnow.DB, after winnow.Position) (winnow.Change, error) {
	next, stop := iter.Pull2(db.Changes(t.Context(), after))
	defer stop()
	change, err, _ := next()
	return change, err
}

func TestErasingReachesTheFeedsHistory(t *testing.T) {
	theirs := winnow.Prefix([]byte("person/7/"))
	for _, keyspace := range []string{"", private} {
		for _, feedBytes := range []int64{0, 1 << 30} {
			fsys := vfs.NewMem()
			opts := &winnow.Options{FeedBytes: feedBytes, Compression: winnow.NoCompression}
			db := OpenStore(t, "store", opts, OnFS(fsys))
			k := KeyspaceOf(t, db, keyspace, nil)
			Must(t, errors.Join(db.Put(Key(0), []byte("public")), k.Put([]byte("person/7/a"+private), bytes.Repeat([]byte(private), 2000)), db.Close()))
			db = OpenStore(t, "store", opts, OnFS(fsys))
			k = KeyspaceOf(t, db, keyspace, nil)
			before := db.Stats().Feed.Position
			Must(t, k.Put([]byte("person/7/b"), []byte(private)))
			if keyspace == "" {
				Must(t, errors.Join(db.DeleteRange(theirs), db.Compact(t.Context(), theirs)))
			} else {
				Must(t, db.DropKeyspace(keyspace))
			}
			if logs, _ := FileSizes(t, fsys, "*.feed"); feedBytes > 0 && logs == 0 {
				t.Fatal("no history was kept")
			}

			Must(t, db.EraseHistory(t.Context()))
			if files := filesWithPrivate(t, fsys); files != nil {
				t.Errorf("keyspace %q, FeedBytes %d: the data is in %q", keyspace, feedBytes, files)
			}
			WantErr(t, ErrorOf(firstChange(t, db, before)), winnow.ErrGap)

			after := db.Stats().Feed.Position
			Must(t, errors.Join(db.Put(Key(1), nil), db.Close()))
			db = OpenStore(t, "store", opts, OnFS(fsys))
			WantValue(t, db, Key(0), "public")
			if change, err := firstChange(t, db, after); feedBytes > 0 && (err != nil || !bytes.Equal(change.Ops[0].Key, Key(1))) {
				t.Errorf("the history after the erasure gives %v: %v", change, err)
			}
		}
	}
}

func TestErasingHistoryWaitsForARunningConsumer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := vfs.NewMem()
		db := OpenStore(t, "store", &winnow.Options{FeedBytes: 1 << 30}, OnFS(fsys))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		changes := db.Changes(ctx, winnow.Position{})
		Must(t, errors.Join(KeyspaceOf(t, db, "k", nil).Put(nil, []byte(private)), db.DropKeyspace("k")))

		short, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err := db.EraseHistory(short)
		if WantErr(t, err, context.DeadlineExceeded); !strings.Contains(err.Error(), "2 operations behind") {
			t.Errorf("%q does not say what it waited for", err)
		}

		ended := make(chan error)
		var seen int
		go func() {
			for change, err := range changes {
				if seen += len(change.Ops); err != nil {
					ended <- err
				}
			}
		}()
		Must(t, db.EraseHistory(ctx))
		if files := filesWithPrivate(t, fsys); files != nil {
			t.Errorf("the data is in %q", files)
		}
		stop()
		if WantErr(t, <-ended, context.Canceled); seen != 2 {
			t.Errorf("the consumer saw %d operations", seen)
		}
	})
}

func TestErasingHistoryWaitsForWhatHoldsAnOldTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := vfs.NewMem()
		db := OpenStore(t, "store", &winnow.Options{Compression: winnow.NoCompression}, OnFS(fsys))
		k := KeyspaceOf(t, db, "k", nil)
		Must(t, errors.Join(k.Put(nil, []byte(private)), db.Flush()))
		it := k.NewIterator(winnow.Range{})
		Must(t, db.DropKeyspace("k"))

		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := db.EraseHistory(short)
		if WantErr(t, err, context.DeadlineExceeded); !strings.Contains(err.Error(), "open iterators: 1") {
			t.Errorf("%q does not say what it waited for", err)
		}
		time.AfterFunc(time.Second, func() { it.Close() })
		Must(t, db.EraseHistory(t.Context()))
		if files := filesWithPrivate(t, fsys); files != nil {
			t.Errorf("the data is in %q", files)
		}
	})
}

func TestErasingHistoryNeedsAWriter(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, dir, &winnow.Options{Format: 1})
	Must(t, errors.Join(db.Put(Key(0), nil), db.EraseHistory(t.Context()), db.Close()))
	WantErr(t, db.EraseHistory(t.Context()), winnow.ErrClosed)
	WantErr(t, OpenStore(t, dir, &winnow.Options{ReadOnly: true}).EraseHistory(t.Context()), winnow.ErrReadOnly)
}

func TestAnEncryptedStoreOpensAfterItsHistoryIsErased(t *testing.T) {
	fsys, opts := vfs.NewMem(), &winnow.Options{FeedBytes: 1 << 30, EncryptionKey: Noise(1, 32)}
	db := OpenStore(t, "store", opts, OnFS(fsys))
	Must(t, errors.Join(db.Put(Key(0), []byte("kept")), db.EraseHistory(t.Context()), db.Close()))
	db = OpenStore(t, "store", opts, OnFS(fsys))
	WantValue(t, db, Key(0), "kept")
	WantErr(t, ErrorOf(firstChange(t, db, winnow.Position{})), winnow.ErrGap)
}
