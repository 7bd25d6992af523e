package driver

import (
	"errors"

	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/filter"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/util"
)

type levelStore struct {
	*leveldb.DB
	write *opt.WriteOptions
}

func openLevelDB(c Config) (Store, error) {
	db, err := leveldb.OpenFile(c.Dir, &opt.Options{
		WriteBuffer:            int(c.Memtable()),
		BlockCacheCapacity:     int(c.cache()),
		BlockCacheEvictRemoved: true,
		Filter:                 filter.NewBloomFilter(filterBitsPerKey),
		Compression:            opt.SnappyCompression,
		CompactionTableSize:    8 << 20,
		// Level 1 holds ten times this: as much as a full level 0.
		CompactionTotalSize:    int(4 * c.Memtable() / 10),
		OpenFilesCacheCapacity: 4096,
	})
	if err != nil {
		return nil, err
	}
	return levelStore{db, &opt.WriteOptions{Sync: c.Sync}}, nil
}

func (s levelStore) NewClient(Expect) Client { return &levelClient{db: s.DB, write: s.write} }

type levelClient struct {
	db    *leveldb.DB
	write *opt.WriteOptions
	batch leveldb.Batch
}

func (c *levelClient) Get(key []byte) ([]byte, error) {
	value, err := c.db.Get(key, nil)
	if errors.Is(err, leveldb.ErrNotFound) {
		return nil, nil
	}
	return value, err
}

func (c *levelClient) Has(key []byte) (bool, error) { return c.db.Has(key, nil) }

func (c *levelClient) GetMany(keys [][]byte, visit func(key, value []byte)) error {
	return getEach(c, keys, visit)
}

func (c *levelClient) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	it := c.db.NewIterator(nil, nil)
	defer it.Release()
	for ok := it.Seek(start); ok; ok = it.Next() {
		visit(it.Key(), it.Value())
		if limit--; limit == 0 {
			break
		}
	}
	return it.Error()
}

func (c *levelClient) List(prefix, end []byte, visit func(key []byte)) error {
	it := c.db.NewIterator(&util.Range{Start: prefix, Limit: end}, nil)
	defer it.Release()
	for it.Next() {
		visit(it.Key())
	}
	return it.Error()
}

func (c *levelClient) Put(key, value []byte) error { return c.db.Put(key, value, c.write) }

func (c *levelClient) PutBatch(keys, values [][]byte) error {
	c.batch.Reset()
	for i, key := range keys {
		c.batch.Put(key, values[i])
	}
	return c.db.Write(&c.batch, c.write)
}

func (c *levelClient) Close() error { return nil }
