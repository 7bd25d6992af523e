package engine

import (
	"runtime"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
)

// storeOverhead is about what an open store takes besides memtables and pages.
const storeOverhead = 64 << 10

// Memory is one budget for many stores. It is divided as that of one store with two memtables is.
type Memory struct {
	Bytes int64

	memtableSize         int64 // of the pool's tables
	pool                 *memtable.Pool
	share                *commit.Share
	cache                *cache.Cache
	readers              manifest.OpenReaders
	flushes, compactions work.Slots
}

// NewMemory returns a budget of so many bytes.
func NewMemory(bytes int64) *Memory {
	size, cores := DefaultMemtableSize(bytes), runtime.GOMAXPROCS(0)
	return &Memory{
		Bytes: bytes, memtableSize: size,
		pool: memtable.NewPool(size, int(bytes/2/size)), share: commit.NewShare(bytes / 2),
		cache:   cache.New(bytes - memtable.Footprint(bytes/4, 2)),
		flushes: make(work.Slots, max(cores, 4)), compactions: make(work.Slots, max(cores/2, 4)),
	}
}

// DefaultMemtableSize returns the size of the memtables under a budget.
func DefaultMemtableSize(budget int64) int64 { return min(budget/4, 256<<20) }

// newPool returns the store's pool, and whether that is its own.
func (c *Config) newPool() (pool *memtable.Pool, own bool) {
	switch m := c.Memory; {
	case m == nil:
		return memtable.NewPool(c.MemtableSize, c.memtables()), true
	case m.memtableSize != c.MemtableSize: // what it kept would be outside the budget
		return memtable.NewPool(c.MemtableSize, 0), true
	}
	return c.Memory.pool, false
}

// setCache gives tables the store's cache.
func (c *Config) setCache(tables *manifest.TableSet) {
	if m := c.Memory; m != nil {
		tables.Cache, tables.Readers = m.cache.Share(), &m.readers
	} else {
		tables.Cache = cache.New(c.cacheBytes())
	}
}

// releaseMemory follows the closing of the tree.
func (e *Engine) releaseMemory() {
	if e.ownPool {
		e.pool.Close()
	}
	if e.cfg.Memory != nil {
		e.Committer.UpdateShare()
		e.Tree.Tables.Cache.Charge(-storeOverhead)
	}
}
