package driver

import (
	"errors"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

type pebbleStore struct {
	*pebble.DB
	write *pebble.WriteOptions
}

// quietPebble drops Pebble's progress messages and keeps its errors.
type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}

func openPebble(c Config) (Store, error) {
	opts := &pebble.Options{
		CacheSize:                   c.Memory, // Pebble charges its memtables to the cache
		MemTableSize:                uint64(c.Memtable()),
		MemTableStopWritesThreshold: 4,
		FormatMajorVersion:          pebble.FormatNewest,
		L0StopWritesThreshold:       1000,
		LBaseMaxBytes:               4 * c.Memtable(),
		CompactionConcurrencyRange:  func() (int, int) { return 1, 3 },
		MaxOpenFiles:                4096,
		Logger:                      quietPebble{pebble.DefaultLogger},
	}
	// Lower levels inherit these, with files that double in size.
	opts.TargetFileSizes[0] = 8 << 20
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(filterBitsPerKey)
	opts.Levels[0].IndexBlockSize = 256 << 10
	opts.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	opts.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled:               c.LargeValues,
			MinimumSize:           largeValue,
			MaxBlobReferenceDepth: 10,
			RewriteMinimumAge:     5 * time.Minute,
			TargetGarbageRatio:    0.2,
		}
	}
	db, err := pebble.Open(c.Dir, opts)
	if err != nil {
		return nil, err
	}
	return pebbleStore{db, &pebble.WriteOptions{Sync: c.Sync}}, nil
}

func (s pebbleStore) NewClient(expect Expect) Client {
	return &pebbleClient{db: s.DB, write: s.write, expect: expect, batch: s.NewBatch()}
}

type pebbleClient struct {
	db     *pebble.DB
	write  *pebble.WriteOptions
	expect Expect
	batch  *pebble.Batch
	pinned io.Closer // keeps the last value readable, which saves copying it
}

func (c *pebbleClient) unpin() error {
	if c.pinned == nil {
		return nil
	}
	pinned := c.pinned
	c.pinned = nil
	return pinned.Close()
}

// newProbe returns an iterator for seekExact. DB.Get ignores the filters of the last
// level, and this is Pebble's documented way to use them.
func (c *pebbleClient) newProbe() (*pebble.Iterator, error) {
	return c.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
}

// seekExact relies on the default comparer, whose prefix is the whole key.
func seekExact(it *pebble.Iterator, key []byte) ([]byte, error) {
	if !it.SeekPrefixGE(key) {
		return nil, it.Error()
	}
	return it.ValueAndErr()
}

func (c *pebbleClient) Get(key []byte) ([]byte, error) {
	if err := c.unpin(); err != nil {
		return nil, err
	}
	if c.expect == Absent {
		it, err := c.newProbe()
		if err != nil {
			return nil, err
		}
		c.pinned = it
		return seekExact(it, key)
	}
	value, pinned, err := c.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	c.pinned = pinned
	return value, err
}

// Has uses an iterator, which unlike DB.Get leaves a separated value unread.
func (c *pebbleClient) Has(key []byte) (bool, error) {
	it, err := c.db.NewIter(nil)
	if err != nil {
		return false, err
	}
	found := it.SeekPrefixGE(key)
	return found, it.Close()
}

func (c *pebbleClient) GetMany(keys [][]byte, visit func(key, value []byte)) error {
	if c.expect == Present {
		return getEach(c, keys, visit)
	}
	it, err := c.newProbe()
	if err != nil {
		return err
	}
	for _, key := range keys {
		value, err := seekExact(it, key)
		if err != nil {
			return errors.Join(err, it.Close())
		}
		visit(key, value)
	}
	return it.Close()
}

func (c *pebbleClient) Scan(start []byte, limit int, visit func(key, value []byte)) error {
	it, err := c.db.NewIter(nil)
	if err != nil {
		return err
	}
	for ok := it.SeekGE(start); ok; ok = it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return errors.Join(err, it.Close())
		}
		visit(it.Key(), value)
		if limit--; limit == 0 {
			break
		}
	}
	return it.Close()
}

func (c *pebbleClient) List(prefix, end []byte, visit func(key []byte)) error {
	it, err := c.db.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: end})
	if err != nil {
		return err
	}
	for ok := it.First(); ok; ok = it.Next() {
		visit(it.Key())
	}
	return it.Close()
}

func (c *pebbleClient) Put(key, value []byte) error { return c.db.Set(key, value, c.write) }

func (c *pebbleClient) PutBatch(keys, values [][]byte) error {
	c.batch.Reset()
	for i, key := range keys {
		if err := c.batch.Set(key, values[i], nil); err != nil {
			return err
		}
	}
	return c.batch.Commit(c.write)
}

func (c *pebbleClient) Close() error { return errors.Join(c.unpin(), c.batch.Close()) }
