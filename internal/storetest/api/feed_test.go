package api

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/engine"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func withHistory(bytes int64) *winnow.Options {
	o := Tiny()
	o.FeedBytes = bytes
	return o
}

func present(db *winnow.DB) winnow.Position { return db.Stats().Feed.Position }

// pull returns what gives the next change, or the error that ends them.
func pull(t *testing.T, changes iter.Seq2[winnow.Change, error]) func() (winnow.Change, error) {
	next, stop := iter.Pull2(changes)
	t.Cleanup(stop)
	return func() (winnow.Change, error) {
		c, err, _ := next()
		return c, err
	}
}

func firstChange(t *testing.T, db *winnow.DB, after winnow.Position) (winnow.Change, error) {
	for c, err := range db.Changes(t.Context(), after) {
		return c, err
	}
	return winnow.Change{}, errors.New("the changes ended without an error")
}

func wantOps(t *testing.T, next func() (winnow.Change, error), want ...winnow.Op) {
	t.Helper()
	c, err := next()
	if Must(t, err); !reflect.DeepEqual(c.Ops, want) {
		t.Fatalf("got %+v, want %+v", c.Ops, want)
	}
}

func putOp(keyspace, key, value string) winnow.Op {
	return winnow.Op{Kind: winnow.OpPut, Keyspace: keyspace, Key: []byte(key), Value: []byte(value)}
}

func TestChangesAreWholeCommitsThatNameTheirKeyspaces(t *testing.T) {
	db := MemStore(t, &winnow.Options{Now: new(FakeClock).Now})
	next := pull(t, db.Changes(t.Context(), winnow.Position{}))
	k, err := db.Keyspace("k", &winnow.KeyspaceOptions{Merge: winnow.Concat()})
	Must(t, errors.Join(err, db.Put([]byte("a"), []byte("1"), winnow.WithTTL(time.Hour)), db.Put([]byte("a"), []byte("2"), winnow.KeepTTL())))
	Must(t, db.Update(t.Context(), func(txn *winnow.Txn) error {
		return errors.Join(txn.In(k).Merge([]byte("m"), []byte("x")), txn.Delete([]byte("a")))
	}))
	Must(t, errors.Join(db.Flush(), db.DropKeyspace("k")))

	for _, value := range []string{"1", "2"} {
		want := putOp("", "a", value)
		want.Expiry = Epoch.Add(time.Hour)
		wantOps(t, next, want)
	}
	wantOps(t, next, winnow.Op{Kind: winnow.OpMerge, Keyspace: "k", Key: []byte("m"), Value: []byte("x")}, winnow.Op{Kind: winnow.OpDelete, Key: []byte("a")})
	wantOps(t, next, winnow.Op{Kind: winnow.OpDropKeyspace, Keyspace: "k"})
}

func TestChangesInGivesOneRangeAndItsProgress(t *testing.T) {
	db := MemStore(t, nil)
	next := pull(t, db.ChangesIn(t.Context(), present(db), "k", winnow.Prefix([]byte("b"))))
	for range 2 {
		k, err := db.Keyspace("k", nil)
		var b winnow.Batch
		b.Put([]byte("b0"), []byte("elsewhere"))
		b.In(k).Put([]byte("a"), []byte("before"))
		b.In(k).Put([]byte("b1"), []byte("v"))
		Must(t, errors.Join(err, db.Write(&b), k.DeleteRange(winnow.Prefix([]byte("c"))), k.DeleteRange(winnow.Range{}), db.DropKeyspace("k")))
		wantOps(t, next, putOp("k", "b1", "v"))
		wantOps(t, next, winnow.Op{Kind: winnow.OpDeleteRange, Keyspace: "k", Range: winnow.Prefix([]byte("b"))})
		wantOps(t, next, winnow.Op{Kind: winnow.OpDropKeyspace, Keyspace: "k"})
	}
	Must(t, db.Put(Key(0), Noise(0, 70<<10)))
	if c, err := next(); err != nil || len(c.Ops) > 0 || c.Position != present(db) {
		t.Errorf("got %+v, %v", c, err)
	}
}

// No time passes in the bubble unless everything waits for a timer.
func TestAWaitingConsumerHastensTheSync(t *testing.T) {
	for _, sync := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			db := MemStore(t, &winnow.Options{Sync: sync, SyncInterval: time.Hour})
			ctx, cancel := context.WithCancel(t.Context())
			errs := make(chan error)
			go func() {
				for _, err := range db.Changes(ctx, winnow.Position{}) {
					errs <- err
				}
			}()
			began := time.Now()
			for i := range 5 {
				synctest.Wait()
				Must(t, db.Put(Key(i), nil))
				Must(t, <-errs)
			}
			if waited := time.Since(began); waited >= time.Second {
				t.Errorf("the consumer waited for a timer of %v", waited)
			}
			cancel()
			WantErr(t, <-errs, context.Canceled)
		})
	}
}

func TestCloseEndsTheChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := vfs.NewMem()
		for _, db := range []*winnow.DB{OpenStore(t, "store", nil, OnFS(fsys)), OpenStore(t, "store", &winnow.Options{ReadOnly: true}, OnFS(fsys))} {
			ended := make(chan error)
			go func() { ended <- ErrorOf(firstChange(t, db, winnow.Position{})) }()
			synctest.Wait()
			Must(t, db.Close())
			WantErr(t, <-ended, winnow.ErrClosed)
			WantErr(t, ErrorOf(firstChange(t, db, winnow.Position{})), winnow.ErrClosed)
			WantErr(t, db.Refresh(), winnow.ErrClosed)
		}
	})
}

func TestPositionsAreText(t *testing.T) {
	db := MemStore(t, nil)
	Must(t, db.Put(Key(0), nil))
	want := map[string]winnow.Position{"zero": {}, "now": present(db)}
	var got map[string]winnow.Position
	text, err := json.Marshal(want)
	if Must(t, errors.Join(err, json.Unmarshal(text, &got))); !reflect.DeepEqual(got, want) || got["now"] == got["zero"] {
		t.Errorf("%s gives %v", text, got)
	}
	for _, bad := range []string{"", "1", "1-1", want["now"].String() + "\n", want["now"].String()[1:]} {
		if new(winnow.Position).UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q passes for a position", bad)
		}
	}
}

func TestWhatTheFeedCannotGiveIsAGap(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", withHistory(1<<20), OnFS(fsys))
	PutRange(t, db, 0, 10, 1, nil)
	early := present(db)
	Must(t, errors.Join(CheckpointOn(t.Context(), db, fsys, "checkpoint"), db.Close()))
	ReadImage(t, fsys, "store").WriteTo(t, fsys, "twin")
	db = OpenStore(t, "store", withHistory(1<<20), OnFS(fsys))
	PutRange(t, db, 0, 10, 1, nil)
	Must(t, ErrorOf(firstChange(t, db, early)))

	wantGap := func(dir string, opts *winnow.Options, after winnow.Position) {
		t.Helper()
		other := OpenStore(t, dir, opts, OnFS(fsys))
		if !opts.ReadOnly {
			PutRange(t, other, 0, 100, 1, nil)
		}
		WantErr(t, ErrorOf(firstChange(t, other, after)), winnow.ErrGap)
		Must(t, other.Close())
	}
	for _, opts := range []*winnow.Options{{ReadOnly: true}, withHistory(1 << 20)} {
		wantGap("checkpoint", opts, early)
		wantGap("checkpoint", opts, winnow.Position{})
		wantGap("twin", opts, present(db))
	}
	wantGap("unrelated", withHistory(1<<20), early)

	next := pull(t, db.Changes(t.Context(), present(db)))
	loader := db.NewLoader()
	Must(t, errors.Join(loader.Put(Key(0), nil), loader.Commit(t.Context()), db.Put(Key(1), nil)))
	WantErr(t, ErrorOf(next()), winnow.ErrGap)
}

func TestHistoryFollowsFeedBytes(t *testing.T) {
	fsys := vfs.NewMem()
	reopen := func(bytes int64) *winnow.DB { return OpenStore(t, "store", withHistory(bytes), OnFS(fsys)) }
	db := reopen(20_000)
	PutRange(t, db, 0, 1000, 1, Noise(0, 100))
	Must(t, db.Close())

	db = reopen(-1)
	s := db.Stats().Feed
	if _, size := FileSizes(t, fsys, "*.feed"); s.Limit != 20_000 || s.Bytes < 20_000 || s.Bytes > 25_000 || size != s.Bytes {
		t.Errorf("%+v, with %d bytes in files", s, size)
	}
	WantErr(t, ErrorOf(firstChange(t, db, winnow.Position{})), winnow.ErrGap)
	Must(t, errors.Join(ErrorOf(Replica{}.Follow(t.Context(), db, s.Oldest, s.Position)), db.Close()))

	db = reopen(0)
	WantErr(t, ErrorOf(firstChange(t, db, s.Oldest)), winnow.ErrGap)
	Must(t, db.Put(Key(0), nil))
	Must(t, errors.Join(ErrorOf(firstChange(t, db, s.Position)), db.Close()))
	if n, _ := FileSizes(t, fsys, "*.feed"); n != 0 {
		t.Errorf("%d files of history are left", n)
	}
}

func TestAConsumerHoldsItsPlaceUpToTheCap(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", Tiny(), OnFS(fsys), func(c *engine.Config) { c.HeldFeedBytes = 100_000 })
	history := func() int64 {
		Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
		_, size := FileSizes(t, fsys, "*.feed")
		return size
	}
	snapshot := db.NewSnapshot()
	start := snapshot.Position()
	PutRange(t, db, 0, 200, 1, Noise(0, 100))
	next := pull(t, db.Changes(t.Context(), start))
	Must(t, snapshot.Close())
	PutRange(t, db, 200, 400, 1, Noise(0, 100))
	if size, s := history(), db.Stats().Feed; size < 40_000 || s.Consumers != 1 || s.Lag != 400 {
		t.Errorf("%d bytes are held: %+v", size, s)
	}
	for i := range 399 {
		wantOps(t, next, putOp("", string(Key(i)), string(Noise(0, 100))))
	}
	WaitUntil(t, "the history that was read goes", func() bool { return history() < 5000 })

	PutRange(t, db, 0, 2000, 1, Noise(0, 100))
	WaitUntil(t, "a consumer beyond the cap holds nothing", func() bool { return history() == 0 })
	Must(t, ErrorOf(next())) // its log is still open
	WantErr(t, ErrorOf(next()), winnow.ErrGap)
}

func TestAFullDiskTakesTheHistory(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	disk.SetCapacity(3 << 20)
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 256 << 10, FeedBytes: 1 << 30}, OnFS(disk))
	for i := range 1000 {
		Must(t, db.Put(Key(0), Noise(i, 5000)))
	}
	WantErr(t, ErrorOf(firstChange(t, db, winnow.Position{})), winnow.ErrGap)
}

func TestTheFeedNeedsFormat2(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{Format: 1, FeedBytes: winnow.KeepFeedBytes}, OnFS(fsys))
	WantErr(t, ErrorOf(firstChange(t, db, present(db))), errors.ErrUnsupported)
	Must(t, errors.Join(db.Put(Key(0), nil), db.Close()))
	WantErr(t, ErrorOf(TryOpen("store", withHistory(1), OnFS(fsys))), errors.ErrUnsupported)

	db = OpenStore(t, "store", &winnow.Options{Format: 2, FeedBytes: 1}, OnFS(fsys))
	WantErr(t, ErrorOf(firstChange(t, db, winnow.Position{})), winnow.ErrGap)
	next := pull(t, db.Changes(t.Context(), present(db)))
	Must(t, db.Put([]byte("a"), []byte("b")))
	wantOps(t, next, putOp("", "a", "b"))
}
