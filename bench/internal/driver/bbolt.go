package driver

import (
	"bytes"
	"errors"
	"path/filepath"

	"go.etcd.io/bbolt"
)

var boltBucket = []byte("b")

type boltStore struct{ *bbolt.DB }

func openBolt(c Config) (Store, error) {
	db, err := bbolt.Open(filepath.Join(c.Dir, "bolt.db"), 0o600, &bbolt.Options{
		NoSync:       !c.Sync,
		FreelistType: bbolt.FreelistMapType,
	})
	if err != nil {
		return nil, err
	}
	return boltStore{db}, nil
}

// Wait writes the loaded pages out, as the other engines do with their tables.
func (s boltStore) Wait() error { return s.Sync() }

func (s boltStore) NewClient(Expect) Client { return &boltClient{db: s.DB} }

type boltClient struct {
	db *bbolt.DB
	tx *bbolt.Tx // keeps the last value readable, which saves copying it
}

// begin replaces the client's read transaction with a new one.
func (c *boltClient) begin() (*bbolt.Bucket, error) {
	if err := c.Close(); err != nil {
		return nil, err
	}
	tx, err := c.db.Begin(false)
	if err != nil {
		return nil, err
	}
	c.tx = tx
	bucket := tx.Bucket(boltBucket)
	if bucket == nil {
		return nil, errors.New("bbolt: read before the first write")
	}
	return bucket, nil
}

func (c *boltClient) Get(key []byte) ([]byte, error) {
	bucket, err := c.begin()
	if err != nil {
		return nil, err
	}
	return bucket.Get(key), nil
}

func (c *boltClient) GetMany(keys [][]byte, visit func(key, value []byte)) error {
	bucket, err := c.begin()
	if err != nil {
		return err
	}
	for _, key := range keys {
		visit(key, bucket.Get(key))
	}
	return nil
}

func (c *boltClient) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	bucket, err := c.begin()
	if err != nil {
		return err
	}
	cursor := bucket.Cursor()
	for key, value := cursor.Seek(start); key != nil; key, value = cursor.Next() {
		visit(key, value)
		if limit--; limit == 0 {
			break
		}
	}
	return nil
}

func (c *boltClient) List(prefix, _ []byte, visit func(key []byte)) error {
	bucket, err := c.begin()
	if err != nil {
		return err
	}
	cursor := bucket.Cursor()
	for key, _ := cursor.Seek(prefix); key != nil && bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
		visit(key)
	}
	return nil
}

func (c *boltClient) Put(key, value []byte) error {
	return c.PutBatch([][]byte{key}, [][]byte{value})
}

func (c *boltClient) PutBatch(keys, values [][]byte) error {
	if err := c.Close(); err != nil { // an open read transaction would block the file's growth
		return err
	}
	return c.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(boltBucket)
		if err != nil {
			return err
		}
		bucket.FillPercent = 1 // keys arrive in order
		for i, key := range keys {
			if err := bucket.Put(key, values[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *boltClient) Close() error {
	if c.tx == nil {
		return nil
	}
	tx := c.tx
	c.tx = nil
	return tx.Rollback()
}
