package winnow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

// Options configure a store. The zero value is a good default. None but Format, FeedBytes and the
// name of Merge is stored, and a store can be reopened with any others.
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
	// ReadOnly opens a view of the store that only [DB.Refresh] moves, and changes no byte of it.
	// It takes no lock, so it works beside a writer. It holds a descriptor for every table.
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
	// Merge is the operator of the default keyspace. It needs format 2. The store records its name, and
	// knows a built-in operator from then on. Without any other it still opens, compacts and is
	// copied, but a Merge, or a read of a key with operands, gives [ErrMerge].
	Merge *MergeOperator
	// Memory is, instead of MemoryBudget, a budget that the store shares with others.
	Memory *Memory
	// FeedBytes is how much history to keep for [DB.Changes] while no consumer runs, and across
	// restarts. It is kept in whole logs, up to 4,096 of them, and still has what was since deleted.
	// The default is none; see also [KeepFeedBytes]. It needs format 2.
	FeedBytes int64
	// EncryptionKey, 32 random bytes, encrypts and authenticates all that the store writes, its
	// checkpoints and backups too. A store has a key from its creation or never, and any mismatch
	// gives [ErrKey]: see [DB.ChangeKey] and [DB.Copy]. Only nil means none. It needs format 2.
	// Open keeps a copy. Options that are printed with %v, or marshaled as JSON, leave it out.
	EncryptionKey []byte `json:"-"`
}

// KeepFeedBytes is the [Options.FeedBytes] that keeps as much history as the store's last writer did.
// It works in either format, and suits a tool that opens another program's store.
const KeepFeedBytes = -1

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

func (o *Options) budget() int64 {
	if o.Memory != nil {
		return o.Memory.shared.Bytes
	}
	return o.MemoryBudget
}

// check returns an error that begins with the name of a field.
func (o *Options) check() error {
	switch {
	case o.Memory != nil && o.Memory.shared == nil:
		return errors.New("Memory: it is not from NewMemory")
	case o.Memory != nil && o.MemoryBudget != 0:
		return errors.New("Memory: set either it or MemoryBudget")
	case o.MemoryBudget != 0 && o.MemoryBudget < minMemoryBudget:
		return fmt.Errorf("MemoryBudget: %d bytes is less than the least, %d", o.MemoryBudget, minMemoryBudget)
	case o.MemtableSize < 0 || o.MemtableSize > maxMemtableSize:
		return fmt.Errorf("MemtableSize: %d bytes is not from 0 to %d", o.MemtableSize, int64(maxMemtableSize))
	case o.budget() != 0 && o.MemtableSize > o.budget()/3:
		return fmt.Errorf("MemtableSize: %d bytes is more than a third of MemoryBudget, %d", o.MemtableSize, o.budget())
	case o.SyncInterval < 0:
		return fmt.Errorf("SyncInterval: %v is negative", o.SyncInterval)
	case o.FileMode != 0 && (o.FileMode&^fs.ModePerm != 0 || o.FileMode&0o600 != 0o600):
		return fmt.Errorf("FileMode: %#o is not permission bits that let the owner read and write", uint32(o.FileMode))
	case o.Format < 0 || o.Format > base.FormatVersion:
		return fmt.Errorf("Format: %d is not from 0 to %d", o.Format, base.FormatVersion) //nolint:staticcheck // the name of a field
	case o.FeedBytes < 0 && o.FeedBytes != KeepFeedBytes:
		return fmt.Errorf("FeedBytes: %d is negative, and not KeepFeedBytes", o.FeedBytes)
	case o.InMemory && o.ReadOnly:
		return errors.New("ReadOnly: an InMemory store starts empty")
	case o.InMemory && o.MustExist:
		return errors.New("MustExist: an InMemory store starts empty")
	}
	return checkTableOptions(o.Compression, &o.Filter, o.Merge)
}

// checkTableOptions is check for the options that a keyspace has too.
func checkTableOptions(c Compression, f *FilterOptions, m *MergeOperator) error {
	unsetOrWithin := func(x, low, high float64) bool { return x == 0 || x >= low && x <= high }
	switch count := f.Prefix.rule.Count; {
	case c < DefaultCompression || c > Zstd:
		return fmt.Errorf("Compression: %d is none of DefaultCompression, NoCompression, S2 and Zstd", c)
	case !unsetOrWithin(f.BitsPerKey, 1, 40):
		return fmt.Errorf("Filter.BitsPerKey: %v is not from 1 to 40", f.BitsPerKey)
	case !unsetOrWithin(f.WastedReadsPerMiss, 1e-6, 1):
		return fmt.Errorf("Filter.WastedReadsPerMiss: %v is not from 0.000001 to 1", f.WastedReadsPerMiss)
	case f.BitsPerKey != 0 && f.WastedReadsPerMiss != 0:
		return errors.New("Filter.WastedReadsPerMiss: set either it or Filter.BitsPerKey")
	case f.Prefix.set && (count < 1 || count > MaxKeySize):
		return fmt.Errorf("Filter.Prefix: a length or count of %d is not from 1 to %d", count, MaxKeySize)
	}
	return m.check()
}

func (c Compression) ofTables() sstable.Compression {
	return [...]sstable.Compression{DefaultCompression: sstable.S2, NoCompression: sstable.None, S2: sstable.S2, Zstd: sstable.Zstd}[c]
}

func (f *FilterOptions) settings() manifest.FilterSettings {
	if f.Disabled {
		return manifest.FilterSettings{}
	}
	s := manifest.FilterSettings{
		BitsPerKey: f.BitsPerKey, WastedReads: f.WastedReadsPerMiss, Uniform: f.Uniform, Dense: f.Dense, Keyed: f.Keyed, Prefix: f.Prefix.rule,
	}
	if s.BitsPerKey == 0 && s.WastedReads == 0 {
		s.BitsPerKey = engine.DefaultBitsPerKey
	}
	return s
}

func (o *Options) config(dir string) (engine.Config, error) {
	o = cmp.Or(o, new(Options))
	cfg := engine.DefaultConfig(vfs.OS, dir)
	if err := o.check(); err != nil {
		return cfg, fmt.Errorf("winnow: invalid Options.%w", err)
	}
	if o.InMemory {
		cfg.FS, cfg.Dir = vfs.NewMem(), "memory"
	} else if dir == "" {
		return cfg, errors.New("winnow: the directory's name is empty")
	}
	if o.Memory != nil {
		cfg.Memory = o.Memory.shared
	}
	cfg.MemoryBudget = cmp.Or(o.budget(), max(cfg.MemoryBudget, 4*o.MemtableSize))
	cfg.MemtableSize = max(cmp.Or(o.MemtableSize, engine.DefaultMemtableSize(cfg.MemoryBudget)), minMemtableSize)
	cfg.Sync = o.Sync
	cfg.SyncInterval = cmp.Or(o.SyncInterval, cfg.SyncInterval)
	cfg.Compression = o.Compression.ofTables()
	cfg.Filter = o.Filter.settings()
	cfg.Operator = o.Merge.operator()
	cfg.ReadOnly = o.ReadOnly
	cfg.MustExist = o.MustExist
	cfg.FileMode = o.FileMode
	cfg.Format = o.Format
	cfg.Logger = cmp.Or(o.Logger, cfg.Logger)
	cfg.Now = o.Now
	if cfg.FeedBytes = o.FeedBytes; o.FeedBytes == KeepFeedBytes {
		cfg.FeedBytes = tree.KeepLimit
	}
	var err error
	cfg.Key, err = crypt.NewKey(o.EncryptionKey)
	return cfg, err
}
