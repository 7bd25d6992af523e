package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// A builder makes a whole store in a new directory, for a checkpoint, a restore or a
// repair. The manifest comes last, so what a crash leaves cannot pass for a store.
type builder struct {
	Config
	state  manifest.State
	shelf  *manifest.TableSet
	picker *compaction.Picker
	job    *compaction.Job
}

// build runs fill on a builder that starts from state. After an error it leaves nothing behind.
func build(cfg Config, state manifest.State, fill func(*builder) error) error {
	created, err := missingDirs(cfg.FS, cfg.Dir)
	if err != nil {
		return err
	}
	b := &builder{Config: cfg, state: state, shelf: cfg.newShelf(), picker: cfg.newPicker()}
	defer b.shelf.Close()
	b.job = cfg.newJob(b.shelf, state.Secret, b.newNumber)
	if err = vfs.MkdirAll(cfg.FS, cfg.Dir); err == nil {
		err = b.run(fill)
	}
	for _, dir := range created {
		if err != nil {
			_ = cfg.FS.Remove(dir) // one that is not empty is somebody else's
		}
	}
	return err
}

// missingDirs returns the directories that making dir will create, innermost first. It is
// an error for dir to hold anything.
func missingDirs(fsys vfs.FS, dir string) (missing []string, err error) {
	names, err := fsys.List(dir)
	if len(names) > 0 {
		return nil, fmt.Errorf("%s is not empty (it holds %q): %w", dir, names[0], fs.ErrExist)
	}
	for dir = filepath.Clean(dir); errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir); {
		missing, dir = append(missing, dir), filepath.Dir(dir)
		_, err = fsys.Stat(dir)
	}
	return missing, err
}

// run holds the directory's lock, so that all it finds there is its own.
func (b *builder) run(fill func(*builder) error) error {
	lockPath := filepath.Join(b.Dir, manifest.LockName)
	lock, err := lockFile(b.FS, b.Dir)
	if err != nil {
		return err
	}
	if files, err := listDir(b.FS, b.Dir); err != nil || files.manifest || len(files.numbered) > 0 {
		if err == nil {
			return errors.Join(fmt.Errorf("%s is not empty: %w", b.Dir, fs.ErrExist), lock.Close())
		}
		return errors.Join(err, lock.Close(), b.FS.Remove(lockPath))
	}
	if err = fill(b); err == nil {
		err = b.FS.SyncDir(b.Dir)
	}
	if err == nil {
		err = manifest.NewFile(b.FS, b.Dir, b.state, 0).Seal(new(manifest.Edit))
	}
	if err != nil {
		return errors.Join(err, b.clear(), lock.Close(), b.FS.Remove(lockPath))
	}
	_ = lock.Close() // the store is whole, and the lock ends with the process at the latest
	return nil
}

// clear removes the manifest first, or what is left could pass for a store.
func (b *builder) clear() error {
	errs := []error{
		ignoreMissing(b.FS.Remove(filepath.Join(b.Dir, manifest.FileName))),
		ignoreMissing(b.FS.Remove(filepath.Join(b.Dir, manifest.TempName))),
	}
	files, err := listDir(b.FS, b.Dir)
	for _, f := range files.numbered {
		errs = append(errs, b.FS.Remove(files.path(f)))
	}
	return errors.Join(append(errs, err)...)
}

func (b *builder) newNumber() uint64 {
	b.state.NextFile++
	return b.state.NextFile - 1
}

func (b *builder) apply(edit *manifest.Edit) (err error) {
	b.state.LastSeq = max(b.state.LastSeq, edit.LastSeq)
	b.state.Version, err = b.state.Version.With(nil, edit.AddTables)
	return err
}

// Build makes a store in cfg.Dir, which must be empty or not exist, out of the puts that
// source gives in order of key.
func Build(ctx context.Context, cfg Config, source compaction.Source) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return build(cfg, newState(), func(b *builder) error {
		tables, err := b.job.Write(ctx, b.picker.Load(b.state.Version), keepExpired, source, nil)
		if err != nil {
			return err
		}
		edit := new(manifest.Edit)
		edit.Add(manifest.Place{Level: manifest.Levels - 1}, tables...)
		return errors.Join(b.apply(edit), ctx.Err())
	})
}
