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

	loader := db.NewLoader()
	defer loader.Close()
	err = old.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error { return copyBucket(loader, nil, name, b) })
	})
	if err != nil {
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

func copyBucket(loader *winnow.Loader, parent, name []byte, b *bbolt.Bucket) error {
	prefix := slices.Concat(parent, name, []byte("/"))
	return b.ForEach(func(key, value []byte) error {
		if value == nil {
			if nested := b.Bucket(key); nested != nil {
				return copyBucket(loader, prefix, key, nested)
			}
		}
		return loader.Put(slices.Concat(prefix, key), value)
	})
}
