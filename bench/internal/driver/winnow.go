package driver

import (
	"context"
	"errors"

	"github.com/winnow/winnow"
)

type winnowStore struct{ *winnow.DB }

func openWinnow(c Config) (Store, error) {
	db, err := winnow.Open(c.Dir, &winnow.Options{MemoryBudget: c.Memory, MemtableSize: c.Memtable(), Sync: c.Sync, EncryptionKey: c.EncryptionKey})
	if err != nil {
		return nil, err
	}
	return winnowStore{db}, nil
}

func (s winnowStore) Wait() error { return s.WaitForCompaction(context.Background()) }

func (s winnowStore) CompactAll() error { return s.Compact(context.Background(), winnow.Range{}) }

func (s winnowStore) BlocksRead() int64 { return s.Stats().BlocksRead }

func (s winnowStore) NewClient(Expect) Client { return &winnowClient{db: s.DB} }

type winnowClient struct {
	db    *winnow.DB
	batch winnow.Batch
	value []byte
}

func (c *winnowClient) Get(key []byte) ([]byte, error) {
	value, err := c.db.GetAppend(c.value[:0], key)
	if err == nil {
		c.value = value
		return value, nil
	}
	if errors.Is(err, winnow.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}

func (c *winnowClient) Has(key []byte) (bool, error) { return c.db.Has(key) }

func (c *winnowClient) GetMany(keys [][]byte, visit func(key, value []byte)) error {
	values, err := c.db.GetMany(keys)
	for i, value := range values {
		visit(keys[i], value)
	}
	return err
}

func (c *winnowClient) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	it := c.db.NewIterator(winnow.Range{})
	for ok := it.SeekGE(start); ok; ok = it.Next() {
		visit(it.Key(), it.Value())
		if limit--; limit == 0 {
			break
		}
	}
	return it.Close()
}

func (c *winnowClient) List(prefix, end []byte, visit func(key []byte)) error {
	it := c.db.NewIterator(winnow.Range{Start: prefix, End: end}, winnow.KeysOnly())
	for it.Next() {
		visit(it.Key())
	}
	return it.Close()
}

func (c *winnowClient) Put(key, value []byte) error { return c.db.Put(key, value) }

func (c *winnowClient) PutBatch(keys, values [][]byte) error {
	c.batch.Reset()
	for i, key := range keys {
		c.batch.Put(key, values[i])
	}
	return c.db.Write(&c.batch)
}

func (c *winnowClient) Close() error { return nil }
