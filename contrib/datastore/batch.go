package winnowds

import (
	"context"
	"fmt"
	"sync"

	ds "github.com/ipfs/go-datastore"

	"github.com/winnow/winnow"
)

// partSize is the size at which a batch starts a new part. It leaves room for the largest put.
const partSize = winnow.MaxBatchSize / 2

// Batch returns a batch, which holds its writes in memory until Commit. It has no limit on
// its size, and up to 512 MiB it is atomic. A key or value that is too large is refused with
// [winnow.ErrTooLarge], and the batch goes on without it.
func (d *Datastore) Batch(context.Context) (ds.Batch, error) {
	return &batch{db: d.db, partSize: partSize}, nil
}

type batch struct {
	db       *winnow.DB
	partSize int

	mu    sync.Mutex
	parts []*winnow.Batch // not yet written, in order
}

func (b *batch) Put(_ context.Context, key ds.Key, value []byte) error {
	return b.add(key, value, func(part *winnow.Batch) { part.Put(key.Bytes(), value) })
}

func (b *batch) Delete(_ context.Context, key ds.Key) error {
	return b.add(key, nil, func(part *winnow.Batch) { part.Delete(key.Bytes()) })
}

// add checks the limits first, because an operation that breaks one spoils its whole part.
func (b *batch) add(key ds.Key, value []byte, op func(*winnow.Batch)) error {
	if size := len(key.String()); size > winnow.MaxKeySize || len(value) > winnow.MaxValueSize {
		return fmt.Errorf("winnowds: a key of %d bytes with a value of %d, where the limits are %d and %d: %w",
			size, len(value), winnow.MaxKeySize, winnow.MaxValueSize, winnow.ErrTooLarge)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.parts); n == 0 || b.parts[n-1].Size() >= b.partSize {
		b.parts = append(b.parts, new(winnow.Batch))
	}
	op(b.parts[len(b.parts)-1])
	return nil
}

// Commit keeps what it could not write, so it can be tried again.
func (b *batch) Commit(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.parts) > 0 {
		if err := b.db.Write(b.parts[0]); err != nil {
			return err
		}
		b.parts[0] = nil
		b.parts = b.parts[1:]
	}
	return nil
}
