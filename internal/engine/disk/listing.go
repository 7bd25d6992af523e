package disk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// Listing is the files in a directory whose names a store uses.
type Listing struct {
	HasManifest, HasLock bool
	Numbered             []NumberedFile // ascending

	dir      *Dir
	hasTemp  bool
	pastLogs []uint64
}

// NumberedFile is a log, a table or a blob file.
type NumberedFile struct {
	Number uint64
	Ext    string
}

var magics = map[string][]string{
	manifest.LogExt:     {wal.Magic},
	manifest.PastLogExt: {wal.Magic},
	manifest.TableExt:   {sstable.Magic},
	manifest.BlobExt:    {blob.Magic, wal.Magic},
}

func byNumber(a, b NumberedFile) int { return cmp.Compare(a.Number, b.Number) }

// Listing reads the directory.
func (d *Dir) Listing() (Listing, error) {
	names, err := d.List(d.Path())
	l := Listing{
		HasManifest: slices.Contains(names, manifest.FileName),
		HasLock:     slices.Contains(names, manifest.LockName),
		hasTemp:     slices.Contains(names, manifest.TempName),
		dir:         d,
	}
	for _, name := range names {
		if number, ext := manifest.ParseName(name); ext != "" {
			l.Numbered = append(l.Numbered, NumberedFile{number, ext})
		} else if stem, ok := strings.CutSuffix(name, manifest.PastLogExt); ok {
			if number, ext := manifest.ParseName(stem + manifest.LogExt); ext != "" {
				l.pastLogs = append(l.pastLogs, number)
			}
		}
	}
	slices.SortFunc(l.Numbered, byNumber)
	return l, err
}

// Path returns the path of f.
func (l Listing) Path(f NumberedFile) string { return manifest.Path(l.dir.Path(), f.Number, f.Ext) }

// NextFile returns a number above that of every file, the store's or not.
func (l Listing) NextFile() uint64 {
	if len(l.Numbered) == 0 {
		return 1
	}
	return l.Numbered[len(l.Numbered)-1].Number + 1
}

// CheckTemp refuses a directory in which a roll-over would remove somebody else's file.
func (l Listing) CheckTemp() error {
	if !l.hasTemp {
		return nil
	}
	temp := l.dir.Join(manifest.TempName)
	if ours, err := l.ours(temp, wal.Magic); ours || err != nil {
		return err
	}
	return fmt.Errorf("%s is not a file of this store, and is in its way", temp)
}

// CheckOpenable refuses a directory that has no manifest, unless a store may be made in it.
func (l Listing) CheckOpenable(mayCreate bool) error {
	switch {
	case l.HasManifest:
		return nil
	case len(l.Numbered) > 0:
		return base.Corrupt(l.dir.Join(manifest.FileName), 0, fmt.Sprintf(
			"the file is missing, though %s exists: the store is damaged, or belongs to another program", l.Path(l.Numbered[0])))
	case !mayCreate:
		return noStore(l.dir.Path())
	}
	return nil
}

// CheckVacant accepts exactly the directories in which Open would make a new store.
func (l Listing) CheckVacant() error {
	switch {
	case l.HasManifest:
		return fmt.Errorf("%s already holds a store: %w", l.dir.Path(), fs.ErrExist)
	case len(l.Numbered) > 0:
		return fmt.Errorf("%s has the name of a store's file: %w", l.Path(l.Numbered[0]), fs.ErrExist)
	}
	return l.CheckTemp()
}

// ours reports whether a file begins as ours do, or as a crash can leave one: cut short or zeroed.
func (l Listing) ours(path string, magics ...string) (bool, error) {
	if info, err := l.dir.Stat(path); err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist), IgnoreMissing(err)
	}
	file, err := l.dir.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist), IgnoreMissing(err)
	}
	defer file.Close()
	start := make([]byte, 512)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	start = bytes.TrimRight(start[:n], "\x00")
	return slices.ContainsFunc(magics, func(magic string) bool {
		return bytes.HasPrefix([]byte(magic), start[:min(len(start), len(magic))])
	}), nil
}

func namedFiles(state manifest.State) map[NumberedFile]bool {
	named := map[NumberedFile]bool{}
	for _, t := range state.Keyspaces.Tables() {
		named[NumberedFile{t.Number, manifest.TableExt}] = true
		for _, u := range t.Blobs {
			named[NumberedFile{u.Number, manifest.BlobExt}] = true
		}
	}
	for _, number := range state.Logs {
		named[NumberedFile{number, manifest.LogExt}] = true
	}
	return named
}

// CheckWhole returns an ErrCorrupt if a file that state names is missing.
func (l Listing) CheckWhole(state manifest.State) error {
	missing := namedFiles(state)
	for _, f := range l.Numbered {
		delete(missing, f)
	}
	if len(missing) == 0 {
		return nil
	}
	return base.Corrupt(l.Path(slices.MinFunc(slices.Collect(maps.Keys(missing)), byNumber)), 0, "the file is missing")
}

// Orphans returns the store's files that state does not name. It is an error for a
// named file to be missing, or for an unnamed log to have been used.
func (l Listing) Orphans(state manifest.State) (orphans []NumberedFile, err error) {
	named, files := namedFiles(state), slices.Clip(l.Numbered)
	for _, number := range l.pastLogs {
		if _, kept := state.Feed.Past(number); !kept && state.Feed != nil {
			files = append(files, NumberedFile{number, manifest.PastLogExt})
		}
	}
	for _, f := range files {
		if named[f] || f.Ext == manifest.BlobExt && state.Format < base.Format2 {
			continue
		}
		ours, err := l.ours(l.Path(f), magics[f.Ext]...)
		if ours && f.Ext == manifest.LogExt {
			err = l.CheckUnnamedLog(f, state)
		}
		if err != nil {
			return nil, err
		}
		if ours {
			orphans = append(orphans, f)
		}
	}
	return orphans, l.CheckWhole(state)
}

// CheckUnnamedLog refuses log f if it was made after state was recorded, and has a record. A log
// is named before it gets one, so the manifest has then lost its end.
func (l Listing) CheckUnnamedLog(f NumberedFile, state manifest.State) error {
	if f.Number < state.NextFile {
		return nil
	}
	err := l.dir.ReadLog(f.Number, func(r *wal.Reader) error {
		_, err := r.Next()
		if err == nil || r.Synced() {
			return nil
		}
		return err
	})
	switch {
	case err == nil:
		return base.Corrupt(l.dir.Join(manifest.FileName), 0, "it does not name the log "+l.Path(f))
	case errors.Is(err, io.EOF), errors.Is(err, base.ErrCorrupt): // empty, or left without a whole header
		return nil
	}
	return err
}

// NewTableSet returns a set with the directory's keys. It needs descriptors and a cache before a file is opened.
func (d *Dir) NewTableSet() *manifest.TableSet {
	return (&manifest.TableSet{Dir: d.Path()}).WithKeys(d.Keys)
}

// LoadManifest reads a manifest that has to be there.
func (d *Dir) LoadManifest(tables *manifest.TableSet) (manifest.State, error) {
	state, err := manifest.Load(d, tables)
	if errors.Is(err, fs.ErrNotExist) {
		err = base.Corrupt(d.Join(manifest.FileName), 0, "the file is missing")
	}
	return state, err
}
