package engine

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// readOnlyAttempts bounds how often a reader starts again because a writer was in its way.
const readOnlyAttempts = 200

// Open opens or creates the store that cfg describes.
func Open(cfg Config) (*Engine, error) {
	if err := cfg.checkFormat(cmp.Or(cfg.Format, base.FormatVersion)); err != nil { // before anything is created
		return nil, err
	}
	cfg.Logger = slog.New(guardedHandler{cfg.Logger.Handler()})
	cfg.FileMode = cmp.Or(cfg.FileMode, disk.ModeOf(cfg.FS, cfg.Dir))
	if !cfg.ReadOnly && !cfg.MustExist {
		if err := vfs.MkdirAll(cfg.fileSystem(), cfg.Dir); err != nil {
			return nil, err
		}
	}
	dir, err := disk.Open(cfg.fileSystem(), cfg.Dir)
	if err != nil {
		return nil, err
	}
	open := openWritable
	if cfg.ReadOnly {
		open = openReadOnly
	}
	e, err := open(cfg, dir)
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	e.start()
	return e, nil
}

func openWritable(cfg Config, dir *disk.Dir) (*Engine, error) {
	if err := dir.Exclude(); err != nil {
		return nil, err
	}
	files, err := listOpenable(cfg, dir) // before a lock file is left there
	if err == nil {
		err = cfg.checkKeyUnlocked(dir, files)
	}
	if err != nil {
		return nil, err
	}
	if err := dir.LockFile(); err != nil {
		return nil, err
	}
	e, err := assemble(cfg, dir, dir.OpenReserve(), (*Engine).recover)
	if err == nil {
		e.writeSpareEnvelope()
	}
	return e, err
}

func openReadOnly(cfg Config, dir *disk.Dir) (e *Engine, err error) {
	cfg.OpenTables = math.MaxInt
	err = cfg.besideWriter(func() (err error) {
		e, err = assemble(cfg, dir, new(disk.Reserve), (*Engine).readLogs)
		return err
	})
	return e, err
}

// besideWriter runs read, which takes no lock, so a writer may be at work. A file can then vanish,
// and a record be seen half written. Damage is believed when it is met twice in the same place.
func (c *Config) besideWriter(read func() error) error {
	var last error
	for attempt := range readOnlyAttempts {
		err := read()
		if !errors.Is(err, base.ErrCorrupt) || last != nil && err.Error() == last.Error() {
			return err
		}
		if last = err; !c.Stepped {
			time.Sleep(time.Duration(min(attempt, 10)) * time.Millisecond)
		}
	}
	return fmt.Errorf("%w: %s changes too fast to be read (last: %s)", base.ErrLocked, c.Dir, last.Error())
}

func listOpenable(cfg Config, dir *disk.Dir) (disk.Listing, error) {
	files, err := dir.Listing()
	if err == nil && !cfg.ReadOnly {
		err = files.CheckTemp()
	}
	if err == nil {
		err = files.CheckOpenable(!cfg.MustExist && !cfg.ReadOnly)
	}
	return files, err
}

// assemble reads the manifest, or starts a new one in memory, and has replay deal with the logs.
func assemble(cfg Config, dir *disk.Dir, reserve *disk.Reserve, replay func(*Engine, disk.Listing, manifest.State) error) (*Engine, error) {
	files, err := listOpenable(cfg, dir)
	if err != nil {
		return nil, err
	}
	if dir.Keys, err = cfg.unlock(dir, files); err != nil {
		return nil, err
	}
	tables := dir.NewTableSet()
	tables.Files = cfg.descriptors().Files(dir)
	cfg.setCache(tables)
	state := manifest.NewState(cmp.Or(cfg.Format, base.FormatVersion), dir.Keys)
	if files.HasManifest {
		if state, err = dir.LoadManifest(tables); err != nil {
			return nil, err
		}
	}
	if err := cfg.checkFormat(max(state.Format, cfg.Format)); err != nil {
		return nil, err
	}
	if recorded := *state.Keyspaces.Find(0); recorded.Operator != nil { // before anything is changed
		if err := recorded.SetOperator(cfg.Operator); err != nil {
			return nil, err
		}
	}
	e := &Engine{cfg: cfg, counters: metrics.New(tables.Cache.Pins.Stripes())}
	e.pool, e.ownPool = cfg.newPool()
	e.group = work.NewGroup(cfg.Stepped, func(err error) {
		e.counters.BackgroundErrors.Add(1)
		cfg.Logger.Error("background work failed", "error", err)
	})
	tables.Options.Keyed = bloom.Keyed(state.Secret)
	tables.Options.FilterDamaged = func(err error) {
		e.counters.DamagedFilters.Add(1)
		cfg.Logger.Warn("reading a table without its damaged filter", "error", err)
	}
	e.Tree = tree.New(tree.Parts{
		Group: e.group, Dir: dir, Reserve: reserve, Tables: tables, Pool: e.pool,
		Clock: tree.NewClock(cfg.Now, cfg.Logger), Logger: cfg.Logger, ManifestRoom: cfg.ManifestRoom,
		FeedBytes: cfg.FeedBytes, HeldFeedBytes: cfg.HeldFeedBytes, ReadOnly: cfg.ReadOnly,
	}, state, files.NextFile())
	e.writer = cfg.tableOptions().NewWriter(e.Tree.FS(), tables, state, e.Tree.NewNumber)
	e.writer.TableLimit = reserve.TableLimit()
	e.admin = admin.Store{Tree: e.Tree, Secret: state.Secret, ReadOnly: cfg.ReadOnly, Sync: cfg.Sync}
	if err = replay(e, files, state); err == nil {
		err = e.setDefaultOperator()
	}
	if err != nil {
		e.group.End()
		e.Tree.Close()
		return nil, err
	}
	return e, nil
}
