package winnow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

// Options configure a store. The zero value is a good default. None but Format is stored, and
// a store can be reopened with any others.
type Options struct {
	// MemoryBudget bounds memtables, cache, filters and indexes together. It is at least
	// 256 KiB. The default is 256 MiB, or four times MemtableSize if that is more.
	MemoryBudget int64
	// MemtableSize is how much is written to memory before it becomes a table. It is at most
	// 2 GiB and a third of MemoryBudget. The default is a quarter of it, up to 256 MiB.
	MemtableSize int64
	// Sync makes every write wait for the disk, and become visible only then.
	Sync bool
	// SyncInterval is how soon after a write the log is synced otherwise. The default is a second.
	SyncInterval time.Duration
	// Compression applies to the tables written from now on.
	Compression Compression
	// Filter applies to the tables written from now on.
	Filter FilterOptions
	// ReadOnly opens a fixed view of the store and changes no byte of it. It takes no lock,
	// so it works beside a writer. It holds a descriptor for every table.
	ReadOnly bool
	// MustExist makes Open fail with fs.ErrNotExist instead of creating a store.
	MustExist bool
	// InMemory keeps the store's files in memory, until Close. The directory is ignored.
	InMemory bool
	// Logger gets background errors and warnings and, at debug level, each flush and
	// compaction. With nil the store is silent.
	Logger *slog.Logger
	// Now is the clock for expiry. It may be called from any goroutine. The default is time.Now.
	Now func() time.Time
	// FileMode is the permission bits of the files created from now on, less the umask. A new
	// directory can be searched by those who may read them. It must let the owner read and write.
	// The default is the mode of an existing store, and otherwise 0644.
	FileMode fs.FileMode
	// Format is the format of the files, 1 or 2. With 0 an existing store keeps its format, and a
	// new one gets the newest. Otherwise a store is created at this format or, unless ReadOnly is
	// set, raised to it. That rewrites no table, and cannot be undone: a format is never lowered,
	// and a release that does not know it gets [ErrVersion].
	Format int
}

// Compression is a way to compress data blocks. A block that does not shrink is stored raw.
type Compression int

// The choices of compression.
const (
	DefaultCompression Compression = iota // S2 in this release
	NoCompression
	S2   // fast
	Zstd // smaller and slower
)

// FilterOptions configure the tables' filters. They change speed, never an answer.
type FilterOptions struct {
	// BitsPerKey is the average over the store, from 1 to 40. The default, 10, lets about one
	// absent key in a hundred cost a read.
	BitsPerKey float64
	// WastedReadsPerMiss asks, instead of BitsPerKey, for the number of blocks that a lookup of
	// an absent key reads on average. It is from 0.000001 to 1.
	WastedReadsPerMiss float64
	// Uniform gives every level the same bits per key. By default small levels get more,
	// which wastes fewer reads for the same memory.
	Uniform bool
	// Dense gives the last level a static filter that needs fewer bits, and the levels above it
	// what that saves. Absent keys then waste fewer reads, for a little more work in lookups and
	// compactions. It needs format 2: otherwise Open fails with errors.ErrUnsupported, unless
	// ReadOnly is set.
	Dense bool
	// Prefix adds each key's prefix to the filter, so that a scan within one prefix skips
	// tables too. Without it, a table of format 2 finds the prefixes that pay in its own keys,
	// for up to a fifth more memory than BitsPerKey.
	Prefix PrefixRule
	// Keyed hashes with SipHash under a secret of this store. Use it if outsiders choose keys,
	// and could choose ones that the filters pass.
	Keyed bool
	// Disabled writes tables without filters.
	Disabled bool
}

// PrefixRule says what a key's prefix is. The zero value gives no key a prefix.
type PrefixRule struct {
	rule base.PrefixRule
	set  bool
}

// FixedPrefix takes the first n bytes of a key. A shorter key has no prefix.
func FixedPrefix(n int) PrefixRule { return PrefixRule{base.PrefixRule{Count: n}, true} }

// DelimitedPrefix takes a key up to and including its count'th separator, so that
// DelimitedPrefix('/', 2) gives "user/7/" for "user/7/name". A key with fewer has no prefix.
func DelimitedPrefix(separator byte, count int) PrefixRule {
	return PrefixRule{base.PrefixRule{Count: count, Separator: separator, Delimited: true}, true}
}

const (
	minMemoryBudget = 256 << 10
	minMemtableSize = 4 << 10 // a smaller one is rounded up
	maxMemtableSize = 2 << 30
)

func invalid(field, format string, args ...any) error {
	return fmt.Errorf("winnow: invalid Options.%s: %s", field, fmt.Sprintf(format, args...))
}

func (o *Options) check() error {
	switch {
	case o.MemoryBudget != 0 && o.MemoryBudget < minMemoryBudget:
		return invalid("MemoryBudget", "%d bytes is less than the least, %d", o.MemoryBudget, minMemoryBudget)
	case o.MemtableSize < 0 || o.MemtableSize > maxMemtableSize:
		return invalid("MemtableSize", "%d bytes is not from 0 to %d", o.MemtableSize, int64(maxMemtableSize))
	case o.MemoryBudget != 0 && o.MemtableSize > o.MemoryBudget/3:
		return invalid("MemtableSize", "%d bytes is more than a third of MemoryBudget, %d", o.MemtableSize, o.MemoryBudget)
	case o.SyncInterval < 0:
		return invalid("SyncInterval", "%v is negative", o.SyncInterval)
	case o.Compression < DefaultCompression || o.Compression > Zstd:
		return invalid("Compression", "%d is none of DefaultCompression, NoCompression, S2 and Zstd", o.Compression)
	case o.FileMode != 0 && (o.FileMode&^fs.ModePerm != 0 || o.FileMode&0o600 != 0o600):
		return invalid("FileMode", "%#o is not permission bits that let the owner read and write", uint32(o.FileMode))
	case o.Format < 0 || o.Format > base.FormatVersion:
		return invalid("Format", "%d is not from 0 to %d", o.Format, base.FormatVersion)
	case o.InMemory && o.ReadOnly:
		return invalid("ReadOnly", "an InMemory store starts empty")
	case o.InMemory && o.MustExist:
		return invalid("MustExist", "an InMemory store starts empty")
	}
	return o.Filter.check()
}

func (f *FilterOptions) check() error {
	unsetOrWithin := func(x, low, high float64) bool { return x == 0 || x >= low && x <= high }
	switch count := f.Prefix.rule.Count; {
	case !unsetOrWithin(f.BitsPerKey, 1, 40):
		return invalid("Filter.BitsPerKey", "%v is not from 1 to 40", f.BitsPerKey)
	case !unsetOrWithin(f.WastedReadsPerMiss, 1e-6, 1):
		return invalid("Filter.WastedReadsPerMiss", "%v is not from 0.000001 to 1", f.WastedReadsPerMiss)
	case f.BitsPerKey != 0 && f.WastedReadsPerMiss != 0:
		return invalid("Filter.WastedReadsPerMiss", "set either it or Filter.BitsPerKey")
	case f.Prefix.set && (count < 1 || count > MaxKeySize):
		return invalid("Filter.Prefix", "a length or count of %d is not from 1 to %d", count, MaxKeySize)
	}
	return nil
}

func (o *Options) config(dir string) (engine.Config, error) {
	o = cmp.Or(o, new(Options))
	cfg := engine.DefaultConfig(vfs.OS, dir)
	if err := o.check(); err != nil {
		return cfg, err
	}
	if o.InMemory {
		cfg.FS, cfg.Dir = vfs.NewMem(), "memory"
	} else if dir == "" {
		return cfg, errors.New("winnow: the directory's name is empty")
	}
	cfg.MemoryBudget = cmp.Or(o.MemoryBudget, max(cfg.MemoryBudget, 4*o.MemtableSize))
	cfg.MemtableSize = max(cmp.Or(o.MemtableSize, min(cfg.MemoryBudget/4, 256<<20)), minMemtableSize)
	cfg.Sync = o.Sync
	cfg.SyncInterval = cmp.Or(o.SyncInterval, cfg.SyncInterval)
	cfg.Compression = [...]sstable.Compression{cfg.Compression, sstable.None, sstable.S2, sstable.Zstd}[o.Compression]
	cfg.ReadOnly = o.ReadOnly
	cfg.MustExist = o.MustExist
	cfg.FileMode = o.FileMode
	cfg.Format = o.Format
	cfg.Logger = cmp.Or(o.Logger, cfg.Logger)
	cfg.Now = o.Now

	f := o.Filter
	cfg.Prefix = f.Prefix.rule
	cfg.Keyed = f.Keyed
	cfg.Filters.Uniform = f.Uniform
	cfg.Filters.Dense = f.Dense
	switch {
	case f.Disabled:
		cfg.Filters = compaction.FilterBudget{}
	case f.BitsPerKey != 0 || f.WastedReadsPerMiss != 0:
		cfg.Filters.BitsPerKey, cfg.Filters.WastedReads = f.BitsPerKey, f.WastedReadsPerMiss
	}
	return cfg, nil
}
