package winnowds

import (
	"strconv"
	"testing"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
)

func begin(t *testing.T, d *Datastore, readOnly bool) ds.Txn {
	t.Helper()
	tx, err := d.NewTransaction(t.Context(), readOnly)
	must(t, err)
	t.Cleanup(func() { tx.Discard(t.Context()) })
	return tx
}

func TestWritesAreHiddenUntilCommit(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	must(t, d.Put(ctx, a, []byte("1")))
	tx := begin(t, d, false)
	must(t, tx.Delete(ctx, a))
	must(t, tx.Put(ctx, b, []byte("22")))
	_, err := tx.Get(ctx, a)
	wantError(t, err, ds.ErrNotFound)
	if has, err := tx.Has(ctx, b); !has || err != nil {
		t.Fatalf("Has = %v, %v", has, err)
	}
	if size, err := tx.GetSize(ctx, b); size != 2 || err != nil {
		t.Fatalf("GetSize = %v, %v", size, err)
	}
	wantContent(t, tx, "/b=22")
	wantContent(t, d, "/a=1")
	must(t, tx.Commit(ctx))
	tx.Discard(ctx)
	wantContent(t, d, "/b=22")
}

func TestDiscardWritesNothing(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	tx := begin(t, d, false)
	must(t, tx.Put(ctx, a, nil))
	results, err := tx.Query(ctx, query.Query{})
	must(t, err)
	tx.Discard(ctx)
	_, err = results.Rest()
	wantError(t, err, winnow.ErrClosed)
	wantError(t, tx.Commit(ctx), winnow.ErrClosed)
	wantContent(t, d)
}

func TestAKeyAddedUnderAQueryConflicts(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	tx := begin(t, d, false)
	wantContent(t, tx)
	must(t, tx.Put(ctx, a, nil))
	must(t, d.Put(ctx, b, []byte("2")))
	wantError(t, tx.Commit(ctx), winnow.ErrConflict)
	wantContent(t, d, "/b=2")
}

func TestReadOnlyTransaction(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	must(t, d.Put(ctx, a, []byte("1")))
	tx := begin(t, d, true)
	must(t, d.Put(ctx, a, []byte("2")))
	wantError(t, tx.Put(ctx, b, nil), winnow.ErrReadOnly)
	wantError(t, tx.Delete(ctx, a), winnow.ErrReadOnly)
	wantContent(t, tx, "/a=1")
	must(t, tx.Commit(ctx))
}

// Results.Next moves the iterator on another goroutine.
func TestWritingWhileAQueryStreams(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	tx := begin(t, d, false)
	for i := range 500 {
		must(t, tx.Put(ctx, ds.NewKey(strconv.Itoa(i)), nil))
	}
	for e, err := range ds.QueryIter(ctx, tx, query.Query{KeysOnly: true}) {
		must(t, err)
		must(t, tx.Delete(ctx, ds.RawKey(e.Key)))
	}
	must(t, tx.Commit(ctx))
	wantContent(t, d)
}
