// Package admin makes whole stores out of others, and checks them: checkpoint, restore, repair and check.
//
// None of them changes the store that it reads. A new store gets its manifest last, so what a crash
// leaves cannot pass for one.
//
// The package has no locks in memory. It locks the directories that it builds in and repairs from.
package admin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/merge/operand"
	"github.com/winnow/winnow/internal/vfs"
)

// A Place is a directory, and how to read and write tables there.
type Place struct {
	FS          vfs.FS
	OwnMode     bool // FS has the mode for new files, and a repair does not take its source's
	Dir         string
	Tables      background.TableOptions
	CacheBytes  int64
	Descriptors *cache.Descriptors
	// A store that is built there has at least Format and, unless that is nil, Operator for its default keyspace.
	Format   int
	Operator *operand.Operator
	// Key opens the store that is there, or encrypts one that is written anew.
	Key *crypt.Key
}

// newState returns the state of an empty store with keys of its own.
func (p Place) newState(format int) manifest.State {
	return manifest.NewState(p.atLeast(format), crypt.NewKeyring(p.Key))
}

// atLeast returns the format for a store that is written anew, from data that needs the given one.
func (p Place) atLeast(format int) int {
	if p.Key != nil {
		format = max(format, base.Format2)
	}
	return max(format, p.Format, base.Format1)
}

func (p Place) newTableSet(dir *disk.Dir) *manifest.TableSet {
	tables := dir.NewTableSet()
	tables.Files, tables.Cache = p.Descriptors.Files(dir), cache.New(p.CacheBytes)
	return tables
}

// A builder fills the directory of a new store.
type builder struct {
	dir      *disk.Dir
	fsys     vfs.FS // dir, with syncs that heed the context
	state    manifest.State
	writer   *background.Writer
	operator *operand.Operator
}

// build runs fill on a builder that starts from state. It accepts any directory in which Open would
// make a store. After an error or a panic it leaves nothing behind.
func build(ctx context.Context, to Place, state manifest.State, fill func(*builder) error) error {
	if err := cmp.Or(context.Cause(ctx), to.Tables.Check(state.Format)); err != nil {
		return err
	}
	made, err := findMissing(to.FS, to.Dir)
	if err != nil {
		return err
	}
	defer made.undo()
	if err := vfs.MkdirAll(to.FS, to.Dir); err != nil {
		return err
	}
	dir, err := disk.Open(to.FS, to.Dir)
	if err != nil {
		return err
	}
	defer dir.Close() // the locks end with the process at the latest
	dir.Keys = state.Keys
	tables := to.newTableSet(dir)
	defer tables.Close()
	b := &builder{dir: dir, fsys: work.DetachSyncs(ctx, dir), state: state, operator: to.Operator}
	b.writer = to.Tables.NewWriter(b.fsys, tables, state, b.newNumber)
	if err := b.run(fill); err != nil {
		return err
	}
	made.dirs = nil
	return nil
}

// missingDirs are the directories that a build creates.
type missingDirs struct {
	parent vfs.Dir  // the nearest that existed; nil if it cannot be opened
	dirs   []string // innermost first
}

func findMissing(fsys vfs.FS, dir string) (*missingDirs, error) {
	m := new(missingDirs)
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := fsys.Stat(dir); err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		m.dirs = append(m.dirs, dir)
	}
	if len(m.dirs) > 0 {
		m.parent, _ = fsys.Hold(dir) // at worst, a failure leaves an empty directory
	}
	return m, nil
}

func (m *missingDirs) undo() {
	if m.parent == nil {
		return
	}
	for _, dir := range m.dirs {
		_ = m.parent.Remove(dir) // one that is not empty is somebody else's
	}
	_ = m.parent.Close()
}

// run locks the directory, so that all the files of a store that it then finds there are its own.
func (b *builder) run(fill func(*builder) error) (err error) {
	before, err := b.vacant()
	if err == nil {
		err = b.dir.Exclude()
	}
	if err == nil {
		err = b.dir.LockFile()
	}
	if err != nil {
		return err
	}
	files, err := b.vacant()
	if files.HasManifest { // and the lock file is that store's
		return err
	}
	started, whole := err == nil, false
	defer func() {
		if started && !whole {
			err = errors.Join(err, b.clear())
		}
		if !whole && !before.HasLock {
			err = errors.Join(err, b.dir.UnlockFile(), b.dir.Remove(b.dir.Join(manifest.LockName)))
		}
	}()
	if err == nil {
		err = fill(b)
	}
	if err == nil {
		err = manifest.WriteSpare(b.fsys, b.dir.Path(), b.state.Keys)
	}
	if err == nil {
		err = b.fsys.SyncDir(b.dir.Path())
	}
	if err == nil {
		err = manifest.NewFile(b.fsys, b.dir.Path(), b.state, 0).Seal(new(manifest.Edit))
	}
	whole = err == nil
	return err
}

func (b *builder) vacant() (disk.Listing, error) {
	files, err := b.dir.Listing()
	if err == nil {
		err = files.CheckVacant()
	}
	return files, err
}

// clear removes the manifest first, or what is left could pass for a store.
func (b *builder) clear() error {
	errs := []error{
		disk.IgnoreMissing(b.dir.Remove(b.dir.Join(manifest.FileName))),
		disk.IgnoreMissing(b.dir.Remove(b.dir.Join(manifest.TempName))),
	}
	if b.state.Keys != nil {
		errs = append(errs, disk.IgnoreMissing(b.dir.Remove(b.dir.Join(manifest.EnvelopeName))))
	}
	files, err := b.dir.Listing()
	for _, f := range files.Numbered {
		errs = append(errs, b.dir.Remove(files.Path(f)))
	}
	return errors.Join(append(errs, err)...)
}

func (b *builder) newNumber() uint64 {
	b.state.NextFile++
	return b.state.NextFile - 1
}

func (b *builder) apply(edit *manifest.Edit) (err error) {
	b.state, err = b.state.With(edit)
	return err
}

// load adds a keyspace, and writes what source gives, in order, as its last level.
func (b *builder) load(ctx context.Context, k *manifest.Keyspace, source compaction.Source) error {
	if k.ID == 0 && b.operator != nil {
		if err := cmp.Or(background.NeedFormat2("Options.Merge", b.state.Format), k.SetOperator(b.operator)); err != nil {
			return err
		}
	}
	tables, err := b.writer.Job(k).Write(ctx, b.writer.Picker(k).Load(new(manifest.Version)), background.KeepExpired, source, nil)
	if err != nil {
		return err
	}
	edit := &manifest.Edit{SetKeyspaces: []*manifest.Keyspace{k}}
	edit.Add(manifest.Place{Level: manifest.Levels - 1}, tables...)
	return errors.Join(b.apply(edit), context.Cause(ctx))
}
