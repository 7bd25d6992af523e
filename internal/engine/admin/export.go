package admin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// An Export is the files of a store that holds what an open one held at one moment.
type Export struct {
	Seq      uint64 // of the last write in it
	Manifest []byte
	Keys     *crypt.Keyring // whose envelope is in the manifest, or nil
	Files    []ExportedFile

	store     *Store
	keyspaces *manifest.Keyspaces
}

// An ExportedFile is a table or a blob file.
type ExportedFile struct {
	Name    string
	Content *io.SectionReader

	stored manifest.Stored // nil if it was written for the export
}

// Export gives use the store's present files, which stay readable until it returns. The memtables
// become tables in scratch, an empty place in memory, so that the store's disk needs no room.
func (s *Store) Export(ctx context.Context, scratch Place, use func(*Export) error) error {
	x, err := s.startExport(ctx, scratch)
	if err != nil {
		return err
	}
	defer s.Tree.Unref(x.keyspaces)
	for f := range x.keyspaces.Files() {
		x.Files = append(x.Files, ExportedFile{filepath.Base(f.Path()), io.NewSectionReader(wholeReads{f.File()}, 0, f.File().Size), f})
	}
	if err := x.addWritten(scratch); err != nil {
		return err
	}
	return use(x)
}

// startExport keeps only the tables, so that the memtables can be recycled during a long upload.
func (s *Store) startExport(ctx context.Context, scratch Place) (*Export, error) {
	ref, err := s.Tree.Acquire(nil)
	if err != nil {
		return nil, err
	}
	defer s.Tree.Release(ref)
	state := s.stateOf(ref.ReadState)
	if err := build(ctx, scratch, state, func(b *builder) error { return b.writeMemtables(ctx, ref.ReadState) }); err != nil {
		return nil, err
	}
	ref.View.Keyspaces.Ref()
	return &Export{Seq: ref.Seq, Keys: state.Keys, store: s, keyspaces: ref.View.Keyspaces}, nil
}

// addWritten takes the files in scratch. Being in memory, they need no closing.
func (x *Export) addWritten(scratch Place) error {
	names, err := scratch.FS.List(scratch.Dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := openSection(scratch.FS, filepath.Join(scratch.Dir, name))
		if _, ext := manifest.ParseName(name); ext != "" {
			x.Files = append(x.Files, ExportedFile{Name: name, Content: content})
		} else if err == nil && name == manifest.FileName {
			x.Manifest, err = io.ReadAll(content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func openSection(fsys vfs.FS, path string) (*io.SectionReader, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	size, err := file.Size()
	return io.NewSectionReader(file, 0, size), err
}

// wholeReads is an io.ReaderAt for reads that lie within the file.
type wholeReads struct{ file *cache.File }

func (r wholeReads) ReadAt(p []byte, offset int64) (int, error) {
	if err := r.file.ReadAt(p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Stamp returns what recognizes f in a later export without reading all of it, or else "". A number
// alone does not, since copies of a store go on to use the same ones.
func (x *Export) Stamp(f ExportedFile) string {
	if f.stored == nil {
		return ""
	}
	info, err := x.store.Tree.Dir.Stat(f.stored.Path())
	if err != nil || info.ModTime().IsZero() {
		return ""
	}
	const tail = 4 << 10
	size, sum := f.Content.Size(), sha256.New()
	fmt.Fprintln(sum, f.Name, size, info.ModTime().UnixNano())
	if _, err := io.Copy(sum, io.NewSectionReader(f.Content, max(size-tail, 0), tail)); err != nil {
		return "" // whoever reads the file instead meets the error
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// Check verifies f, if that is a table of the store, and the values in blob files that it refers to.
func (x *Export) Check(ctx context.Context, f ExportedFile) error {
	t, ok := f.stored.(*manifest.Table)
	if !ok {
		return nil
	}
	blobs := x.store.newBlobCheck(t.Blobs)
	defer blobs.close()
	errs := []error{x.store.checkTable(ctx, t, blobs)}
	for _, checked := range blobs.files {
		errs = append(errs, checked.err)
	}
	return errors.Join(errs...)
}

// Family returns a name that a store shares with its checkpoints and exports, and with no other store.
func (s *Store) Family() string {
	return fmt.Sprintf("%.16x", sha256.Sum256(append([]byte("family"), s.Secret[:]...)))
}
