package dbbench

import (
	"fmt"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/report"
	"github.com/winnow/winnow/cmd/internal/textio"
)

// A store is the database under test, through all its wipes and reopenings.
type store struct {
	db       *winnow.DB         // nil while closed
	spaces   []*winnow.Keyspace // the column families, from the default one
	families int64
	home     *home
	options  winnow.Options
	earlier  report.Counters // of the handles that are closed
}

func storeOptions(c *config) winnow.Options {
	const memtables, leastBudget = 3, 1 << 20 // what the store demands of a budget
	opts := winnow.Options{
		MemoryBudget:  max(memtables*c.writeBufferSize+c.cacheSize, leastBudget),
		MemtableSize:  c.writeBufferSize,
		Sync:          c.sync,
		EncryptionKey: c.key,
		Merge:         operatorNamed(c.operator),
		Compression:   winnow.S2,
		Filter:        winnow.FilterOptions{BitsPerKey: c.bloomBits, Dense: c.dense, Disabled: c.bloomBits == 0},
	}
	switch c.compression {
	case "none":
		opts.Compression = winnow.NoCompression
	case "zstd":
		opts.Compression = winnow.Zstd
	}
	return opts
}

// checkOptions lets the store judge its options before anything is wiped.
func checkOptions(c *config) error {
	opts := storeOptions(c)
	opts.InMemory = true
	db, err := winnow.Open("", &opts)
	if err != nil {
		return fmt.Errorf("the store refuses --bloom_bits=%g --write_buffer_size=%d --cache_size=%d: %w",
			c.bloomBits, c.writeBufferSize, c.cacheSize, err)
	}
	return db.Close()
}

func (s *store) open() (err error) {
	if err := s.home.checkPath(); err != nil {
		return err
	}
	if s.db, err = winnow.Open(s.home.dir, &s.options); err != nil {
		return err
	}
	return s.openSpaces()
}

// openSpaces gives the column families the names that they have in RocksDB's db_bench.
func (s *store) openSpaces() error {
	first, err := s.db.Keyspace("", nil)
	s.spaces = []*winnow.Keyspace{first}
	for i := int64(1); i < s.families && err == nil; i++ {
		var space *winnow.Keyspace
		space, err = s.db.Keyspace(fmt.Sprintf("column_family_name_%06d", i), &winnow.KeyspaceOptions{Merge: s.options.Merge})
		s.spaces = append(s.spaces, space)
	}
	return err
}

func (s *store) close() error {
	if s.db == nil {
		return nil
	}
	db := s.db
	s.earlier = s.counters()
	s.db = nil
	return db.Close()
}

// reopen closes the store, runs the steps, and opens it again.
func (s *store) reopen(steps ...func() error) error {
	if err := s.close(); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return s.open()
}

// counters returns the totals of the whole run.
func (s *store) counters() report.Counters {
	if s.db == nil {
		return s.earlier
	}
	stats := s.db.Stats()
	return s.earlier.Plus(report.Counters{
		Probes:            stats.Filter.Probes,
		Skips:             stats.Filter.Skips,
		FalsePositives:    stats.Filter.FalsePositives,
		BlocksRead:        stats.BlocksRead,
		CacheHits:         stats.CacheHits,
		CacheMisses:       stats.CacheMisses,
		Flushes:           stats.Flushes,
		Compactions:       stats.Compactions,
		UserBytesWritten:  stats.UserBytesWritten,
		LogBytesWritten:   stats.LogBytesWritten,
		TableBytesWritten: stats.TableBytesWritten,
		StallMicros:       stats.StallTime.Microseconds(),
	})
}

func (s *store) tree() report.Tree {
	if s.db == nil {
		return report.Tree{}
	}
	stats := s.db.Stats()
	tree := report.Tree{
		DiskBytes:      stats.DiskBytes,
		MemtableBytes:  stats.MemtableBytes,
		CacheBytes:     stats.CacheBytes,
		CompactionDebt: stats.CompactionDebt,
		FilterBytes:    stats.Filter.Bytes,
		BitsPerKey:     stats.Filter.BitsPerKey,
		Tables:         []report.Table{},
	}
	for _, l := range stats.Levels {
		tree.Levels = append(tree.Levels, report.Level{
			Level: l.Level, Tables: l.Tables, Bytes: l.Bytes, Entries: l.Entries,
			BitsPerKey: l.Filter.BitsPerKey, ExpectedRate: l.Filter.ExpectedRate,
		})
	}
	for _, t := range s.db.Tables() {
		tree.Tables = append(tree.Tables, report.Table{
			File: t.File, Keyspace: textio.Escape(t.Keyspace), Level: t.Level, Bytes: t.Bytes, Entries: t.Entries,
			BitsPerKey: t.BitsPerKey, Start: t.Range.Start, End: t.Range.End,
		})
	}
	return tree
}
