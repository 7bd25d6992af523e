package engine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// A listing is what a store's directory holds.
type listing struct {
	fsys     vfs.FS
	dir      string
	manifest bool
	temp     bool
	numbered []numberedFile // ascending
}

type numberedFile struct {
	number uint64
	ext    string
}

func byNumber(a, b numberedFile) int { return cmp.Compare(a.number, b.number) }

func listDir(fsys vfs.FS, dir string) (listing, error) {
	names, err := fsys.List(dir)
	l := listing{fsys, dir, slices.Contains(names, manifest.FileName), slices.Contains(names, manifest.TempName), nil}
	for _, name := range names {
		if number, ext := manifest.ParseName(name); ext != "" {
			l.numbered = append(l.numbered, numberedFile{number, ext})
		}
	}
	slices.SortFunc(l.numbered, byNumber)
	return l, err
}

func (l listing) path(f numberedFile) string { return manifest.Path(l.dir, f.number, f.ext) }

// nextFile returns a number above that of every file, ours or not.
func (l listing) nextFile() uint64 {
	if len(l.numbered) == 0 {
		return 1
	}
	return l.numbered[len(l.numbered)-1].number + 1
}

// checkTemp refuses a directory in which a roll-over would remove somebody else's file.
func (l listing) checkTemp() error {
	if !l.temp {
		return nil
	}
	temp := filepath.Join(l.dir, manifest.TempName)
	if ours, err := l.ours(temp, wal.Magic); ours || err != nil {
		return err
	}
	return fmt.Errorf("%s is not a file of this store, and is in its way", temp)
}

// checkOpenable refuses a directory that has no manifest, unless a store may be made in it.
func (l listing) checkOpenable(mayCreate bool) error {
	switch {
	case l.manifest:
		return nil
	case len(l.numbered) > 0:
		return base.Corrupt(filepath.Join(l.dir, manifest.FileName), 0, fmt.Sprintf(
			"the file is missing, though %s exists: the store is damaged, or belongs to another program", l.path(l.numbered[0])))
	case !mayCreate:
		return fmt.Errorf("no store in %s: %w", l.dir, fs.ErrNotExist)
	}
	return nil
}

// ours reports whether a file begins as ours do, or as a crash can leave one: cut short or zeroed.
func (l listing) ours(path, magic string) (bool, error) {
	if info, err := l.fsys.Stat(path); err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist), ignoreMissing(err)
	}
	file, err := l.fsys.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist), ignoreMissing(err)
	}
	defer file.Close()
	start := make([]byte, 512)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	start = bytes.TrimRight(start[:n], "\x00")
	return bytes.HasPrefix([]byte(magic), start[:min(len(start), len(magic))]), nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// compare returns, in order, our files that state does not name. It is an error for a file
// that state names to be missing, or for an unnamed log to have been used: a log is named
// before it gets a record, so the manifest has then lost its end.
func (l listing) compare(state manifest.State) (orphans []string, err error) {
	named := map[numberedFile]bool{}
	for _, t := range state.Version.Tables() {
		named[numberedFile{t.Number, manifest.TableExt}] = true
	}
	for _, number := range state.Logs {
		named[numberedFile{number, manifest.LogExt}] = true
	}
	for _, f := range l.numbered {
		if named[f] {
			delete(named, f)
			continue
		}
		magic := sstable.Magic
		if f.ext == manifest.LogExt {
			magic = wal.Magic
		}
		ours, err := l.ours(l.path(f), magic)
		if ours && f.ext == manifest.LogExt {
			err = l.checkUnnamed(f, state)
		}
		if err != nil {
			return nil, err
		}
		if ours {
			orphans = append(orphans, l.path(f))
		}
	}
	if len(named) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Keys(named)), byNumber)
		return nil, base.Corrupt(l.path(first), 0, "the file is missing")
	}
	return orphans, nil
}

// follows reports whether log f was made after state was recorded, and may have a record.
func (l listing) follows(f numberedFile, state manifest.State) bool {
	return l.checkUnnamed(f, state) != nil
}

// checkUnnamed refuses log f if it was made after state was recorded, and has a record.
func (l listing) checkUnnamed(f numberedFile, state manifest.State) error {
	if f.number < state.NextFile {
		return nil
	}
	err := readLog(l.fsys, l.path(f), func(r *wal.Reader) error {
		_, err := r.Next()
		if err == nil || r.Synced() {
			return nil
		}
		return err
	})
	switch {
	case err == nil:
		return base.Corrupt(filepath.Join(l.dir, manifest.FileName), 0, "it does not name the log "+l.path(f))
	case errors.Is(err, io.EOF), errors.Is(err, base.ErrCorrupt): // empty, or left without a whole header
		return nil
	}
	return err
}

func openLog(fsys vfs.FS, path string) (vfs.File, error) {
	file, err := fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, base.Corrupt(path, 0, "the file is missing")
	}
	return file, err
}

func readLog(fsys vfs.FS, path string, read func(*wal.Reader) error) error {
	file, err := openLog(fsys, path)
	if err != nil {
		return err
	}
	defer file.Close()
	r, err := wal.NewReader(file, path)
	if err != nil {
		return err
	}
	return read(r)
}
