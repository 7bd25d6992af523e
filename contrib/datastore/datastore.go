// Package winnowds makes a Winnow store a github.com/ipfs/go-datastore, with batching,
// transactions, TTL and disk usage.
//
// A key is stored as the bytes of its string, and a value as it is.
package winnowds

import (
	"context"
	"sync"
	"time"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
)

// Datastore is a Winnow store behind the datastore interfaces. It is safe from any goroutine,
// as are its batches and transactions.
//
// A missing or expired key gives [ds.ErrNotFound], and other errors are Winnow's. Calls that
// end quickly ignore their context.
type Datastore struct{ db *winnow.DB }

var (
	_ ds.Batching            = (*Datastore)(nil)
	_ ds.TxnDatastore        = (*Datastore)(nil)
	_ ds.TTLDatastore        = (*Datastore)(nil)
	_ ds.PersistentDatastore = (*Datastore)(nil)
)

// New returns a datastore that keeps its keys in db. Closing it closes db.
func New(db *winnow.DB) *Datastore { return &Datastore{db} }

// Get returns the value of key.
func (d *Datastore) Get(_ context.Context, key ds.Key) ([]byte, error) { return get(d.db, key) }

// Has reports whether key has a value.
func (d *Datastore) Has(_ context.Context, key ds.Key) (bool, error) { return d.db.Has(key.Bytes()) }

// GetSize returns the length of the value of key, or -1 and an error.
func (d *Datastore) GetSize(ctx context.Context, key ds.Key) (int, error) {
	return ds.GetBackedSize(ctx, d, key)
}

// Query runs q on the store as it is now, until ctx ends. Results stream in either order of
// key; any other order sorts them in memory first. Close the results, or read them all.
func (d *Datastore) Query(ctx context.Context, q query.Query) (query.Results, error) {
	return run(ctx, d.db, new(sync.Mutex), q)
}

// Put sets key to value, with no expiry.
func (d *Datastore) Put(_ context.Context, key ds.Key, value []byte) error {
	return d.db.Put(key.Bytes(), value)
}

// Delete removes key. It is no error if there is none.
func (d *Datastore) Delete(_ context.Context, key ds.Key) error { return d.db.Delete(key.Bytes()) }

// PutWithTTL sets key to value until ttl has passed. With zero or less it has already expired.
func (d *Datastore) PutWithTTL(_ context.Context, key ds.Key, value []byte, ttl time.Duration) error {
	return d.db.Put(key.Bytes(), value, winnow.WithTTL(ttl))
}

// SetTTL makes key expire when ttl has passed. It never undoes a concurrent write to key.
func (d *Datastore) SetTTL(ctx context.Context, key ds.Key, ttl time.Duration) error {
	return d.db.Update(ctx, func(tx *winnow.Txn) error {
		value, err := get(tx, key)
		if err != nil {
			return err
		}
		return tx.Put(key.Bytes(), value, winnow.WithTTL(ttl))
	})
}

// GetExpiration returns when key expires, or the zero time for never.
func (d *Datastore) GetExpiration(_ context.Context, key ds.Key) (time.Time, error) {
	_, expiry, err := d.db.GetWithExpiry(key.Bytes())
	return expiry, translate(err)
}

// Sync returns when all earlier writes are on disk, whatever their prefix.
func (d *Datastore) Sync(context.Context, ds.Key) error { return d.db.Sync() }

// DiskUsage returns the bytes in the store's live tables and logs. It reads no file.
func (d *Datastore) DiskUsage(context.Context) (uint64, error) {
	return uint64(d.db.Stats().DiskBytes), nil
}

// Close makes every write durable and closes the store. It may be called again.
func (d *Datastore) Close() error { return d.db.Close() }
