package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/winnow/winnow"
)

func fromBadger(ctx context.Context, dir string, db *winnow.DB) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	opts := badger.DefaultOptions(dir).WithReadOnly(true).WithVerifyValueChecksum(true)
	old, err := badger.Open(opts.WithLogger(failOnError{opts.Logger, fail}))
	if err != nil {
		return err
	}
	defer old.Close()
	if err := old.VerifyChecksum(); err != nil { // of the tables: its iterator cannot report damage
		return err
	}
	txn := old.NewTransaction(false)
	defer txn.Discard()
	it := txn.NewIterator(badger.DefaultIteratorOptions)
	defer it.Close()

	loader := db.NewLoader()
	defer loader.Close()
	for it.Rewind(); it.Valid() && ctx.Err() == nil; it.Next() {
		item := it.Item()
		var expiry time.Time // never
		if seconds := item.ExpiresAt(); seconds != 0 {
			expiry = time.Unix(int64(seconds), 0)
		}
		err := item.Value(func(value []byte) error {
			return loader.Put(item.Key(), value, winnow.WithExpiry(expiry))
		})
		if err != nil {
			return err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return loader.Commit(ctx)
}

// Badger returns a value that it cannot read as an empty one, and only logs the error.
type failOnError struct {
	badger.Logger
	fail context.CancelCauseFunc
}

func (l failOnError) Errorf(format string, args ...any) {
	l.fail(fmt.Errorf("badger: "+format, args...))
}
