package winnowds

import (
	"context"
	"fmt"
	"sync"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
)

var errReadOnly = fmt.Errorf("winnowds: a write in a read-only transaction: %w", winnow.ErrReadOnly)

// NewTransaction starts a serializable transaction, which Commit or Discard must end, and its
// queries with it. Commit returns [winnow.ErrConflict] if something that it read has changed.
// A read-only one never conflicts, and refuses writes with [winnow.ErrReadOnly].
func (d *Datastore) NewTransaction(_ context.Context, readOnly bool) (ds.Txn, error) {
	return &txn{inner: d.db.Begin(), readOnly: readOnly}, nil
}

type txn struct {
	readOnly bool

	mu    sync.Mutex // guards inner and its iterators, which are for one goroutine at a time
	inner *winnow.Txn
}

func (t *txn) Get(_ context.Context, key ds.Key) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return get(t.inner, key)
}

func (t *txn) Has(_ context.Context, key ds.Key) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.inner.Has(key.Bytes())
}

func (t *txn) GetSize(ctx context.Context, key ds.Key) (int, error) {
	return ds.GetBackedSize(ctx, t, key)
}

func (t *txn) Query(ctx context.Context, q query.Query) (query.Results, error) {
	return run(ctx, t.inner, &t.mu, q)
}

func (t *txn) Put(_ context.Context, key ds.Key, value []byte) error {
	return t.write(func() error { return t.inner.Put(key.Bytes(), value) })
}

func (t *txn) Delete(_ context.Context, key ds.Key) error {
	return t.write(func() error { return t.inner.Delete(key.Bytes()) })
}

func (t *txn) write(op func() error) error {
	if t.readOnly {
		return errReadOnly
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return op()
}

func (t *txn) Commit(context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.inner.Commit()
}

func (t *txn) Discard(context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.inner.Rollback() // always nil
}
