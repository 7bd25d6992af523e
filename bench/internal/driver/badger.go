package driver

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// badgerStore runs Badger in managed mode, where the caller numbers the writes.
// That spares every operation a round trip to the timestamp oracle's goroutine.
type badgerStore struct {
	*badger.DB
	version atomic.Uint64
}

func openBadger(c Config) (Store, error) {
	var indexes int64 // with none, they are all kept in memory, which Badger refuses once they are encrypted
	if c.EncryptionKey != nil {
		indexes = c.cache() / 4
	}
	db, err := badger.OpenManaged(badger.DefaultOptions(c.Dir).
		WithEncryptionKey(c.EncryptionKey).
		WithIndexCacheSize(indexes).
		WithMemTableSize(c.Memtable()).
		WithNumMemtables(2).
		WithBlockCacheSize(c.cache() - indexes).
		WithBloomFalsePositive(0.01). // 10 bits per key
		WithCompression(options.Snappy).
		WithChecksumVerificationMode(options.OnBlockRead).
		WithVerifyValueChecksum(true).
		WithValueThreshold(largeValue).
		WithBaseLevelSize(4 * c.Memtable()).
		WithBaseTableSize(8 << 20).
		WithSyncWrites(c.Sync).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithLoggingLevel(badger.ERROR))
	if err != nil {
		return nil, err
	}
	db.SetDiscardTs(math.MaxUint64) // compaction may drop every overwritten value
	s := &badgerStore{DB: db}
	s.version.Store(db.MaxVersion())
	return s, nil
}

func (s *badgerStore) NewClient(Expect) Client {
	c := &badgerClient{store: s, latest: s.NewTransactionAt(math.MaxUint64, false)}
	c.keep = func(value []byte) error {
		c.value = value
		if len(value) >= largeValue { // in the value log, locked only for this call
			c.copied = append(c.copied[:0], value...)
			c.value = c.copied
		}
		return nil
	}
	return c
}

type badgerClient struct {
	store  *badgerStore
	latest *badger.Txn // reads at the highest timestamp, so it sees every write and can be reused
	keep   func([]byte) error
	value  []byte
	copied []byte
}

func (c *badgerClient) Get(key []byte) ([]byte, error) {
	item, err := c.latest.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	err = item.Value(c.keep)
	return c.value, err
}

func (c *badgerClient) View(key []byte, visit func(key, value []byte)) error {
	item, err := c.latest.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		visit(key, nil)
		return nil
	}
	if err != nil {
		return err
	}
	return lend(item, visit)
}

// lend visits an item's value in place.
func lend(item *badger.Item, visit func(key, value []byte)) error {
	return item.Value(func(value []byte) error {
		visit(item.Key(), value)
		return nil
	})
}

func (c *badgerClient) Has(key []byte) (bool, error) {
	_, err := c.latest.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (c *badgerClient) GetMany(keys [][]byte, visit func(key, value []byte)) error {
	return getEach(c, keys, visit)
}

func (c *badgerClient) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	txn := c.store.NewTransactionAt(c.store.version.Load(), false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{}) // prefetching values would start a goroutine for each
	defer it.Close()
	for it.Seek(start); it.Valid(); it.Next() {
		if err := lend(it.Item(), visit); err != nil {
			return err
		}
		if limit--; limit == 0 {
			break
		}
	}
	return nil
}

func (c *badgerClient) List(prefix, _ []byte, visit func(key []byte)) error {
	txn := c.store.NewTransactionAt(c.store.version.Load(), false)
	defer txn.Discard()
	it := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		visit(it.Item().Key())
	}
	return nil
}

func (c *badgerClient) Put(key, value []byte) error {
	return c.PutBatch([][]byte{key}, [][]byte{value})
}

func (c *badgerClient) PutBatch(keys, values [][]byte) error {
	txn := c.store.NewTransactionAt(math.MaxUint64, true)
	defer txn.Discard()
	for i, key := range keys {
		if err := txn.Set(key, values[i]); err != nil {
			return err
		}
	}
	return txn.CommitAt(c.store.version.Add(1), nil)
}

func (c *badgerClient) Close() error {
	c.latest.Discard()
	return nil
}
