package storetest

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/testhook"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
)

// The suites use internal/engine, and what package winnow does not export, only through this package.
var private = testhook.Winnow.(testhook.Private[winnow.Options, winnow.DB, winnow.Batch, winnow.RepairReport])

// A Tweak changes what Options cannot reach.
type Tweak func(*engine.Config)

// OnFS puts the store on fsys.
func OnFS(fsys vfs.FS) Tweak { return func(c *engine.Config) { c.FS = fsys } }

// Stepped leaves background work to Step and to the calls that wait for it.
func Stepped(c *engine.Config) { c.Stepped = true }

// OpenTables bounds the descriptors that tables hold.
func OpenTables(n int) Tweak { return func(c *engine.Config) { c.OpenTables = n } }

// MinBlobSize sets the size from which values go to blob files.
func MinBlobSize(bytes int) Tweak { return func(c *engine.Config) { c.MinBlobSize = bytes } }

// PartSize sets the least that a flush gives a thread of its own.
func PartSize(bytes int64) Tweak { return func(c *engine.Config) { c.PartSize = bytes } }

// ManifestRoom sets the least number of bytes that edits may fill before the manifest rolls over.
func ManifestRoom(bytes int) Tweak { return func(c *engine.Config) { c.ManifestRoom = bytes } }

// SmallLogs has logs reserve their space in small steps, so that a recovery has few zeros to read.
func SmallLogs(c *engine.Config) { c.LogStep = 16 << 10 }

// Memory sets the size of the memtables, and that of the cache beside three of them.
func Memory(memtableSize, cacheBytes int64) Tweak {
	return func(c *engine.Config) {
		c.MemtableSize = memtableSize
		c.MemoryBudget = memtable.Footprint(memtableSize, 3) + cacheBytes
	}
}

// LogTo sets the logger.
func LogTo(logger *slog.Logger) Tweak { return func(c *engine.Config) { c.Logger = logger } }

// SoonIdle makes a store count as idle after 20 ms without writes.
func SoonIdle(c *engine.Config) { c.IdleDelay = 20 * time.Millisecond }

// TryOpen is Open with tweaks.
func TryOpen(dir string, opts *winnow.Options, tweaks ...Tweak) (*winnow.DB, error) {
	cfg, err := tweaked(dir, opts, tweaks)
	if err != nil {
		return nil, err
	}
	return private.Open(cfg)
}

func tweaked(dir string, opts *winnow.Options, tweaks []Tweak) (engine.Config, error) {
	cfg, err := private.Config(opts, dir)
	for _, change := range tweaks {
		change(&cfg)
	}
	return cfg, err
}

// Step does one piece of a Stepped store's background work, and reports whether there was any.
func Step(db *winnow.DB) bool { return private.Engine(db).Step() }

// EraseStepped is EraseHistory for a Stepped store, where that call would wait for steps.
func EraseStepped(db *winnow.DB) error {
	if err := db.Flush(); err != nil {
		return err
	}
	for Step(db) {
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*Patience)
	defer cancel()
	return db.EraseHistory(ctx)
}

// Tick makes due the background work of a Stepped store that waits for a timer.
func Tick(db *winnow.DB) { private.Engine(db).Tick() }

// Version returns the present tables of the default keyspace.
func Version(db *winnow.DB) *manifest.Version { return private.Engine(db).Keyspaces().Find(0).Version }

// Keyspaces returns the present tables of all keyspaces.
func Keyspaces(db *winnow.DB) *manifest.Keyspaces { return private.Engine(db).Keyspaces() }

// FilesOf returns the names of the store's tables and blob files, and of the logs that it keeps as history.
func FilesOf(db *winnow.DB) (names []string) {
	for f := range Keyspaces(db).Files() {
		names = append(names, filepath.Base(f.Path()))
	}
	if feed := private.Engine(db).Tree.Feed(); feed != nil {
		for _, l := range feed.History {
			names = append(names, manifest.Name(l.Number, manifest.PastLogExt))
		}
	}
	return names
}

// Work returns how many entries the store's scans have come to, and how many bytes its reads have decoded.
func Work(db *winnow.DB) (steps, decoded int64) {
	reads := private.Engine(db).Stats().Reads
	return reads.Steps, reads.Decoded
}

// CheckpointOn is DB.Checkpoint into a directory of fsys.
func CheckpointOn(ctx context.Context, db *winnow.DB, fsys vfs.FS, dir string) error {
	return private.Engine(db).Checkpoint(ctx, fsys, dir)
}

// RestoreOn is Restore into a directory of fsys, under the given options.
func RestoreOn(ctx context.Context, fsys vfs.FS, dir string, opts *winnow.Options, r io.Reader) error {
	cfg, err := private.Config(opts, dir)
	if err != nil {
		return err
	}
	cfg.FS = fsys
	return engine.Restore(ctx, cfg, r)
}

// RepairOn is Repair between two directories of fsys, with little memory.
func RepairOn(ctx context.Context, fsys vfs.FS, src, dst string) (winnow.RepairReport, error) {
	return RepairWithKey(ctx, fsys, src, dst, nil)
}

// RepairWithKey is RepairOn with an encryption key.
func RepairWithKey(ctx context.Context, fsys vfs.FS, src, dst string, encryptionKey []byte) (winnow.RepairReport, error) {
	key, err := crypt.NewKey(encryptionKey)
	if err != nil {
		return winnow.RepairReport{}, err
	}
	config := func(dir string) engine.Config {
		c := engine.DefaultConfig(fsys, dir)
		c.Key = key
		c.MemoryBudget = 512 << 10
		c.MemtableSize = 64 << 10
		return c
	}
	return private.Repair(ctx, config(src), config(dst))
}

// Reserve gives b room for that many more bytes.
func Reserve(b *winnow.Batch, bytes int) { private.Reserve(b, bytes) }
