package winnowds

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
	dstest "github.com/ipfs/go-datastore/test"

	"github.com/winnow/winnow"
)

func TestSuite(t *testing.T) {
	d := open(t, &winnow.Options{MemoryBudget: 8 << 20})
	dstest.SubtestAll(t, d)
}

func TestKeysExpire(t *testing.T) {
	var second atomic.Int64
	d := open(t, &winnow.Options{Now: func() time.Time { return time.Unix(second.Load(), 0) }})
	ctx := t.Context()
	wantExpiry := func(key ds.Key, want time.Time) {
		t.Helper()
		got, err := d.GetExpiration(ctx, key)
		must(t, err)
		if !got.Equal(want) {
			t.Fatalf("%s expires at %v, want %v", key, got, want)
		}
	}
	must(t, d.PutWithTTL(ctx, a, []byte("1"), 10*time.Second))
	must(t, d.Put(ctx, b, []byte("2")))
	wantExpiry(a, time.Unix(10, 0))
	wantExpiry(b, time.Time{})

	second.Store(9)
	must(t, d.SetTTL(ctx, b, 11*time.Second))
	if got := entries(t, d, query.Query{ReturnExpirations: true, KeysOnly: true}); len(got) != 2 || got[0].Expiration.Unix() != 10 || got[1].Expiration.Unix() != 20 {
		t.Fatalf("got %v, want expiries at 10 and 20", got)
	}

	second.Store(10)
	wantContent(t, d, "/b=2")
	wantError(t, d.SetTTL(ctx, a, time.Hour), ds.ErrNotFound)
	_, err := d.GetExpiration(ctx, a)
	wantError(t, err, ds.ErrNotFound)
	must(t, d.Put(ctx, b, []byte("3")))
	wantExpiry(b, time.Time{})
}

func TestSetTTLUndoesNoWrite(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	must(t, d.Put(ctx, a, nil))
	var renewer sync.WaitGroup
	var done atomic.Bool
	defer renewer.Wait()
	defer done.Store(true)
	renewer.Go(func() {
		for !done.Load() {
			if err := d.SetTTL(ctx, a, time.Hour); err != nil {
				t.Error(err)
			}
		}
	})
	for i := range 1000 {
		must(t, d.Put(ctx, a, []byte(strconv.Itoa(i))))
		wantContent(t, d, "/a="+strconv.Itoa(i))
	}
}

func TestDiskUsageFollowsTheData(t *testing.T) {
	d := open(t, &winnow.Options{MemoryBudget: 1 << 20})
	ctx := t.Context()
	value := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	usage := func() uint64 {
		must(t, d.db.Compact(ctx, winnow.Range{}))
		n, err := ds.DiskUsage(ctx, d)
		must(t, err)
		return n
	}
	must(t, d.Put(ctx, a, value))
	full := usage()
	must(t, d.Delete(ctx, a))
	if empty := usage(); full < 8<<20 || empty > 4<<20 {
		t.Fatalf("%d bytes with a value of 8 MiB, and %d without", full, empty)
	}
}

func TestBatchGoesOnInParts(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	group := &batch{db: d.db, partSize: 1}
	must(t, group.Put(ctx, a, []byte("1")))
	must(t, group.Put(ctx, b, []byte("2")))
	must(t, group.Delete(ctx, a))
	if len(group.parts) != 3 {
		t.Fatalf("%d parts, want 3", len(group.parts))
	}
	wantContent(t, d)
	must(t, group.Commit(ctx))
	wantContent(t, d, "/b=2")
}

func TestBatchOutlivesARefusedWrite(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	group, err := d.Batch(ctx)
	must(t, err)
	long := ds.NewKey(strings.Repeat("k", winnow.MaxKeySize))
	must(t, group.Put(ctx, a, []byte("1")))
	wantError(t, group.Put(ctx, long, nil), winnow.ErrTooLarge)
	wantError(t, group.Delete(ctx, long), winnow.ErrTooLarge)
	wantError(t, group.Put(ctx, a, make([]byte, winnow.MaxValueSize+1)), winnow.ErrTooLarge)
	must(t, group.Put(ctx, b, []byte("2")))
	must(t, group.Commit(ctx))
	wantContent(t, d, "/a=1", "/b=2")
}

func TestClosedStoreSaysSo(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	group, err := d.Batch(ctx)
	must(t, err)
	must(t, group.Put(ctx, a, nil))
	must(t, d.Close())
	_, getErr := d.Get(ctx, a)
	_, queryErr := d.Query(ctx, query.Query{})
	for _, err := range []error{getErr, queryErr, d.Put(ctx, a, nil), d.Sync(ctx, a), d.SetTTL(ctx, a, time.Hour), group.Commit(ctx)} {
		wantError(t, err, winnow.ErrClosed)
	}
}
