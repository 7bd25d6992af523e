package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
)

// readOnlyAttempts bounds how often a reader starts again because a writer was in its way.
const readOnlyAttempts = 200

// keepExpired is the readers of a job that must not act on the time.
var keepExpired = compaction.Readers{Time: math.MinInt64}

// Open opens or creates the store that cfg describes.
func Open(cfg Config) (*Engine, error) {
	if cfg.ReadOnly {
		return openReadOnly(cfg)
	}
	lock, err := lockDir(cfg)
	if err != nil {
		return nil, err
	}
	t, err := recoverTree(cfg)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return start(t, lock), nil
}

// lockDir leaves no lock file in a directory that cannot be opened.
func lockDir(cfg Config) (io.Closer, error) {
	if !cfg.MustExist {
		if err := vfs.MkdirAll(cfg.FS, cfg.Dir); err != nil {
			return nil, err
		}
	}
	if _, err := inspectDir(cfg); err != nil {
		return nil, err
	}
	return lockFile(cfg.FS, cfg.Dir)
}

func lockFile(fsys vfs.FS, dir string) (io.Closer, error) {
	lock, err := fsys.Lock(filepath.Join(dir, manifest.LockName))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("%w: %s is open for writing, in this process or another", base.ErrLocked, dir)
	}
	return lock, err
}

func inspectDir(cfg Config) (listing, error) {
	files, err := listDir(cfg.FS, cfg.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return files, err
	}
	if !cfg.ReadOnly {
		if err := files.checkTemp(); err != nil {
			return files, err
		}
	}
	return files, files.checkOpenable(!cfg.MustExist && !cfg.ReadOnly)
}

func newState() manifest.State {
	state := manifest.State{Version: new(manifest.Version), NextFile: 1}
	rand.Read(state.Secret[:])
	return state
}

// loadTree reads the manifest, or starts a new one, and changes nothing on disk.
func loadTree(cfg Config) (t *tree, files listing, err error) {
	if files, err = inspectDir(cfg); err != nil {
		return nil, files, err
	}
	shelf, state := cfg.newShelf(), newState()
	if files.manifest {
		if state, err = manifest.Load(cfg.FS, shelf); err != nil {
			return nil, files, err
		}
	}
	env := &env{
		Config: cfg, pins: shelf.Cache.Pins, shelf: shelf, pool: cfg.newPool(), picker: cfg.newPicker(),
		clock: newClock(cfg.Now), stats: newCounters(shelf.Cache.Pins.Stripes()), life: newLifetime(), secret: state.Secret,
	}
	t = newTree(env, state)
	t.nextFile.Store(max(state.NextFile, files.nextFile()))
	env.job = cfg.newJob(shelf, state.Secret, t.newNumber)
	env.job.FS = sweptFS{cfg.FS, t.janitor}
	shelf.Options.Keyed = bloom.Keyed(state.Secret)
	shelf.Options.FilterDamaged = func(err error) {
		env.stats.damagedFilters.Add(1)
		cfg.Logger.Warn("reading a table without its damaged filter", "error", err)
	}
	return t, files, nil
}

// recoverTree brings a store to a state that is all in tables.
//
// What it reads may be in the page cache only, left by a process that died or by a sync
// that failed. So it writes a new manifest before it removes what an older one may name, and
// it writes the logs' content out again before anyone can read it.
func recoverTree(cfg Config) (*tree, error) {
	t, files, err := loadTree(cfg)
	if err != nil {
		return nil, err
	}
	state := t.manifest.State()
	orphans, err := files.compare(state)
	// Files that are newer than any manifest go first, since they may be what fills the disk.
	firstNew := slices.IndexFunc(orphans, func(path string) bool {
		number, _ := manifest.ParseName(filepath.Base(path))
		return number >= state.NextFile
	})
	if firstNew >= 0 {
		_ = t.janitor.removeAll(nil, orphans[firstNew:]) // it will try again
		orphans = orphans[:firstNew]
	}
	if err == nil {
		err = t.commit(new(manifest.Edit), nil, nil)
	}
	if err == nil {
		_ = t.janitor.removeAll(nil, orphans) // likewise
		err = t.flushLogs(state)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	t.janitor.kick()
	return t, nil
}

func (t *tree) flushLogs(state manifest.State) error {
	if len(state.Logs) == 0 {
		return nil
	}
	all := &manifest.Edit{DropLogsTo: state.Logs[len(state.Logs)-1]}
	var created []string
	version := state.Version
	err := t.replay(state, func(m *memtable.Table, lastSeq uint64) error {
		defer m.Release()
		edit, tables, err := writeMemtable(context.Background(), t.picker, t.job, version, keepExpired, m, lastSeq)
		if err != nil {
			return err
		}
		t.stats.wrote(tables)
		all.AddTables, all.LastSeq = append(all.AddTables, edit.AddTables...), lastSeq
		created = append(created, paths(tables)...)
		version, err = version.With(nil, edit.AddTables)
		return err
	})
	if err != nil {
		return errors.Join(err, t.janitor.removeAll(nil, created))
	}
	if all.LastSeq > 0 {
		t.Logger.Info("recovered from the log", "operations", all.LastSeq-state.LastSeq)
	}
	return t.commit(all, created, nil)
}

// openReadOnly takes no lock, so a writer may be at work. A file can then vanish, and a
// record be seen half written. Damage is believed when it is met twice in the same place.
func openReadOnly(cfg Config) (*Engine, error) {
	cfg.OpenTables = math.MaxInt
	var last error
	for attempt := range readOnlyAttempts {
		t, err := readTree(cfg)
		if err == nil {
			return start(t, nil), nil
		}
		if !errors.Is(err, base.ErrCorrupt) || last != nil && err.Error() == last.Error() {
			return nil, err
		}
		if last = err; !cfg.Stepped {
			time.Sleep(time.Duration(min(attempt, 10)) * time.Millisecond)
		}
	}
	return nil, fmt.Errorf("%w: %s changes too fast to be read (last: %s)", base.ErrLocked, cfg.Dir, last.Error())
}

func readTree(cfg Config) (*tree, error) {
	t, files, err := loadTree(cfg)
	if err != nil {
		return nil, err
	}
	if err := t.readState(files); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// readState holds every table open, since the writer may remove it, and replays the logs into memory.
func (t *tree) readState(files listing) error {
	state := t.manifest.State()
	if _, err := files.compare(state); err != nil {
		return err
	}
	for _, table := range state.Version.Tables() {
		if err := table.File().Open(); err != nil {
			return err
		}
	}
	return t.replay(state, func(table *memtable.Table, lastSeq uint64) error {
		m := &memory{Table: table, lastSeq: lastSeq}
		m.size.Store(table.Size())
		t.push(m)
		t.visible.Store(lastSeq)
		return nil
	})
}
