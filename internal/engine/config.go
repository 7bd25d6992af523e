package engine

import (
	"log/slog"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// Config is the options, checked and with every default filled in.
type Config struct {
	FS  vfs.FS
	Dir string

	MemoryBudget int64
	MemtableSize int64 // at most a third of MemoryBudget
	Sync         bool
	SyncInterval time.Duration
	Compression  sstable.Compression
	Filters      compaction.FilterBudget
	Prefix       base.PrefixRule
	Keyed        bool
	ReadOnly     bool
	MustExist    bool
	Logger       *slog.Logger
	Now          func() time.Time // nil for the real clock

	// OpenTables bounds the descriptors that tables hold.
	OpenTables int
	// ManifestRoom is the least number of bytes that edits may fill before a roll-over.
	ManifestRoom int
	// IdleDelay is how long a store must go without writes to count as idle.
	IdleDelay time.Duration
	// Stepped starts no goroutine and no timer. Background work then happens in Step, and
	// in the calls that wait for it, so a single-threaded run repeats exactly.
	Stepped bool
}

// DefaultConfig returns the configuration of a store that is opened without options.
func DefaultConfig(fsys vfs.FS, dir string) Config {
	return Config{
		FS:           fsys,
		Dir:          dir,
		MemoryBudget: 256 << 20,
		MemtableSize: 64 << 20,
		SyncInterval: time.Second,
		Compression:  sstable.S2,
		Filters:      compaction.FilterBudget{BitsPerKey: 10},
		Logger:       slog.New(slog.DiscardHandler),
		OpenTables:   min(max(vfs.DescriptorLimit()/4, 4), 256),
		ManifestRoom: 64 << 10,
		IdleDelay:    5 * time.Second,
	}
}

// memtables returns how many may exist at once: one to fill, and the rest being flushed.
func (c *Config) memtables() int {
	if c.MemoryBudget >= 6*c.MemtableSize {
		return 3
	}
	return 2
}

func (c *Config) newPool() *memtable.Pool { return memtable.NewPool(c.MemtableSize, c.memtables()) }

func (c *Config) newPicker() *compaction.Picker {
	return &compaction.Picker{MemtableSize: c.MemtableSize, Filters: c.Filters}
}

// newShelf gives the cache what the memtables leave of the budget.
func (c *Config) newShelf() *manifest.TableSet {
	return &manifest.TableSet{
		Dir:   c.Dir,
		Files: cache.NewFiles(c.FS, c.OpenTables),
		Cache: cache.New(c.MemoryBudget - memtable.Footprint(c.MemtableSize, c.memtables())),
	}
}

func (c *Config) newJob(shelf *manifest.TableSet, secret [manifest.SecretSize]byte, newNumber func() uint64) *compaction.Job {
	job := &compaction.Job{FS: c.FS, Shelf: shelf, NewNumber: newNumber, Compression: c.Compression, Prefix: c.Prefix}
	if c.Keyed {
		job.Hasher = bloom.Keyed(secret)
	}
	return job
}
