package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"path/filepath"

	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/vfs"
)

// Dir returns the bucket in a directory, which the first Put creates. Only their owner may read
// its files. A Put that is killed leaves a file named *.partial, which [Prune] removes.
func Dir(path string) Bucket {
	if path == "" {
		return &dirBucket{err: errors.New("winnow: the name of the backup's directory is empty")}
	}
	root, err := filepath.Abs(path)
	return &dirBucket{vfs.OS.WithMode(0o600), root, err}
}

type dirBucket struct {
	fsys vfs.FS
	root string
	err  error // why there is no root
}

func (d *dirBucket) String() string { return d.root }

// locate refuses a name that leads outside the directory.
func (d *dirBucket) locate(ctx context.Context, name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		err = &fs.PathError{Op: "locate", Path: name, Err: fs.ErrInvalid}
	}
	return filepath.Join(d.root, local), errors.Join(d.err, err, context.Cause(ctx))
}

func (d *dirBucket) Put(ctx context.Context, name string, content *io.SectionReader) error {
	file, err := d.locate(ctx, name)
	if err == nil {
		err = vfs.MkdirAll(d.fsys, filepath.Dir(file))
	}
	if err != nil {
		return err
	}
	temp := file + "." + rand.Text()[:10] + ".partial"
	err = vfs.WriteSynced(d.fsys, temp, func(w io.Writer) error {
		return copyAll(ctx, w, io.NewSectionReader(content, 0, content.Size()), content.Size())
	})
	if err == nil {
		err = d.publish(temp, file)
	}
	_ = d.fsys.Remove(temp) // or else Prune does
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Whoever took the name may have died before this, and the caller may now rely on that object.
	if synced := d.fsys.SyncDir(filepath.Dir(file)); synced != nil {
		return synced
	}
	return err
}

// publish gives temp a name that is not taken. Only a hard link does that atomically.
func (d *dirBucket) publish(temp, file string) error {
	if err := d.fsys.Link(temp, file); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	if _, err := d.fsys.Stat(file); err == nil {
		return &fs.PathError{Op: "put", Path: file, Err: fs.ErrExist}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.fsys.Rename(temp, file)
}

func (d *dirBucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	file, err := d.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	info, err := d.fsys.Stat(file)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return nil, &fs.PathError{Op: "get", Path: file, Err: fs.ErrNotExist}
	}
	f, err := d.fsys.Open(file)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, 0, info.Size()), f}, nil
}

func (d *dirBucket) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		dir, err := d.locate(ctx, path.Clean(prefix))
		var names []string
		if err == nil {
			names, err = d.fsys.List(dir)
			err = disk.IgnoreMissing(err)
		}
		for ; err == nil && len(names) > 0; names = names[1:] {
			var info fs.FileInfo
			info, err = d.fsys.Stat(filepath.Join(dir, names[0]))
			if err == nil && info.Mode().IsRegular() && !yield(Object{prefix + names[0], info.Size()}, nil) {
				return
			}
			err = errors.Join(disk.IgnoreMissing(err), context.Cause(ctx))
		}
		if err != nil {
			yield(Object{}, err)
		}
	}
}

// Delete is durable, so that no power loss brings a backup back without its objects.
func (d *dirBucket) Delete(ctx context.Context, name string) error {
	file, err := d.locate(ctx, name)
	if err == nil {
		err = disk.IgnoreMissing(d.fsys.Remove(file))
	}
	if err == nil {
		err = disk.IgnoreMissing(d.fsys.SyncDir(filepath.Dir(file)))
	}
	return err
}
