package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/winnow/winnow"
)

func fromBolt(ctx context.Context, file, dir string) (err error) {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	old, err := bbolt.Open(file, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer old.Close()
	db, err := winnow.Open(dir, &winnow.Options{FileMode: info.Mode().Perm() | 0o600})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	return old.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
			if err := loadBucket(ctx, db, name, b); err != nil {
				return fmt.Errorf("bucket %q: %w", name, err)
			}
			return nil
		})
	})
}

func loadBucket(ctx context.Context, db *winnow.DB, name []byte, b *bbolt.Bucket) error {
	keyspace, err := db.Keyspace(string(name), nil)
	if err != nil {
		return err
	}
	loader := keyspace.NewLoader()
	defer loader.Close()
	if err := copyBucket(loader, nil, b); err != nil {
		return err
	}
	if err := loader.Commit(ctx); err != nil {
		return err
	}
	if n := loader.Duplicates(); n > 0 {
		return fmt.Errorf("%d keys collided: start again with another separator", n)
	}
	return nil
}

func copyBucket(loader *winnow.Loader, prefix []byte, b *bbolt.Bucket) error {
	return b.ForEach(func(key, value []byte) error {
		if value == nil {
			if nested := b.Bucket(key); nested != nil {
				return copyBucket(loader, slices.Concat(prefix, key, []byte("/")), nested)
			}
		}
		return loader.Put(slices.Concat(prefix, key), value)
	})
}
