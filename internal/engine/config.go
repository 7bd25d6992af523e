package engine

import (
	"cmp"
	"context"
	"io/fs"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/merge/operand"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// Config is the options, checked and with every default filled in.
type Config struct {
	FS       vfs.FS
	Dir      string
	FileMode fs.FileMode // 0 for that of the store which is there, or else that of FS
	Format   int         // 0 for that of the store which is there, or else the newest
	Key      *crypt.Key  // nil for a plain store

	MemoryBudget int64
	Memory       *Memory // if not nil, the budget is its own, and shared
	MemtableSize int64   // at most a third of MemoryBudget
	Sync         bool
	SyncInterval time.Duration
	Compression  sstable.Compression
	Filter       manifest.FilterSettings
	Operator     *operand.Operator // of the default keyspace, or nil
	ReadOnly     bool
	MustExist    bool
	Logger       *slog.Logger
	Now          func() time.Time // nil for the real clock
	FeedBytes    int64            // or tree.KeepLimit

	// HeldFeedBytes is how much history is kept for a consumer.
	HeldFeedBytes int64
	// MinBlobSize is the size from which a value goes to a blob file, in format 2.
	MinBlobSize int
	// OpenTables bounds the descriptors that tables and blob files hold. With 0 they share a
	// bound with all the stores of the process.
	OpenTables int
	// PartSize is the least that a flush starts a thread of its own for.
	PartSize int64
	// ManifestRoom is the least number of bytes that edits may fill before a roll-over.
	ManifestRoom int
	// LogStep, if not 0, is the least space that a log reserves at once.
	LogStep int64
	// IdleDelay is how long a store must go without writes to count as idle.
	IdleDelay time.Duration
	// Stepped starts no goroutine and no timer. Background work then happens in Step, and
	// in the calls that wait for it, so a single-threaded run repeats exactly.
	Stepped bool
}

// DefaultBitsPerKey is the size of filters unless the options give one.
const DefaultBitsPerKey = 10

// processDescriptors is the bound that stores share.
var processDescriptors = sync.OnceValue(func() *cache.Descriptors {
	return cache.NewDescriptors(min(max(vfs.DescriptorLimit()/4, 4), 1024))
})

func (c *Config) descriptors() *cache.Descriptors {
	if c.OpenTables == 0 {
		return processDescriptors()
	}
	return cache.NewDescriptors(c.OpenTables)
}

// DefaultConfig returns the configuration of a store that is opened without options.
func DefaultConfig(fsys vfs.FS, dir string) Config {
	return Config{
		FS:            fsys,
		Dir:           dir,
		MemoryBudget:  256 << 20,
		MemtableSize:  64 << 20,
		SyncInterval:  time.Second,
		Compression:   sstable.S2,
		Filter:        manifest.FilterSettings{BitsPerKey: DefaultBitsPerKey},
		Logger:        slog.New(slog.DiscardHandler),
		PartSize:      8 << 20,
		HeldFeedBytes: 1 << 30,
		MinBlobSize:   2 << 10,
		ManifestRoom:  64 << 10,
		IdleDelay:     5 * time.Second,
	}
}

// memtables returns how many may exist at once: one to fill, and the rest being flushed.
func (c *Config) memtables() int {
	if c.MemoryBudget >= 6*c.MemtableSize {
		return 3
	}
	return 2
}

// minKeptSize returns the size from which a value may stay in its log. Those lie in the order of
// writing, so each must be worth a read of its own to a scan. An encrypted record can only be read whole.
func (c *Config) minKeptSize() int {
	if c.Key != nil {
		return math.MaxInt
	}
	return cmp.Or(8*c.MinBlobSize, math.MaxInt)
}

// cacheBytes returns what the memtables leave of the budget.
func (c *Config) cacheBytes() int64 {
	return c.MemoryBudget - memtable.Footprint(c.MemtableSize, c.memtables())
}

func (c *Config) tableOptions() background.TableOptions {
	return background.TableOptions{MemtableSize: c.MemtableSize, Compression: c.Compression, MinBlobSize: c.MinBlobSize, Filter: c.Filter}
}

// checkFormat returns an error if the tables to be written need a newer format.
func (c *Config) checkFormat(format int) error {
	if c.ReadOnly {
		return nil
	}
	if c.Key != nil {
		return background.NeedFormat2("Options.EncryptionKey", format)
	}
	if c.FeedBytes > 0 {
		return background.NeedFormat2("Options.FeedBytes", format)
	}
	if c.Operator != nil {
		return background.NeedFormat2("Options.Merge", format)
	}
	return c.tableOptions().Check(format)
}

// fileSystem returns FS with the mode for new files.
func (c *Config) fileSystem() vfs.FS {
	if c.FileMode == 0 {
		return c.FS
	}
	return c.FS.WithMode(c.FileMode)
}

// Place returns the directory as one to build a store in, or to repair one from.
func (c *Config) Place() admin.Place {
	return admin.Place{
		FS: c.fileSystem(), OwnMode: c.FileMode != 0, Dir: c.Dir, Tables: c.tableOptions(),
		CacheBytes: c.cacheBytes(), Descriptors: c.descriptors(), Format: c.Format, Operator: c.Operator, Key: c.Key,
	}
}

// A guardedHandler keeps a panic in the user's logger from ending work that no caller is waiting for.
type guardedHandler struct{ slog.Handler }

func (h guardedHandler) Enabled(ctx context.Context, level slog.Level) bool {
	defer func() { _ = recover() }()
	return h.Handler.Enabled(ctx, level)
}

func (h guardedHandler) Handle(ctx context.Context, r slog.Record) error {
	defer func() { _ = recover() }()
	return h.Handler.Handle(ctx, r)
}
