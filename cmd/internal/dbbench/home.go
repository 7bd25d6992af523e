package dbbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// markerName is the file that marks a directory as db-bench's own and describes its data.
const (
	markerName  = "DB-BENCH"
	markerOwner = "winnow db-bench"
)

// contents is the marker: what a later run must know to check the values that it reads.
type contents struct {
	Owner            string      `json:"owner"`
	CompressionRatio float64     `json:"compression_ratio"`
	LargestValue     int64       `json:"largest_value"`
	EmptyValues      bool        `json:"empty_values"`
	Dataset          bool        `json:"dataset"` // the values are the user's, not generated
	YCSB             ycsbRecords `json:"ycsb"`
	YCSBInserts      int64       `json:"ycsb_inserts"`
	Families         int64       `json:"column_families"`
	Operator         string      `json:"merge_operator"`
	Accumulated      bool        `json:"accumulated"`  // merges have added or appended to values, which then fit no pattern
	Transactions     bool        `json:"transactions"` // the store may hold the keys of randomtransaction
}

// A home is the store's directory. db-bench deletes only the store's own files, and only in a
// directory that it found missing or empty and then marked. It holds the directory open, so it
// never deletes from another that is moved to the same path.
type home struct {
	dir       string
	root      *os.Root // nil before claim
	temporary bool
	foreign   bool // it has files but no marker, so it is only read
	contents  contents
}

// inspect finds out whose directory dir is, and changes nothing. An empty name is a temporary one.
func inspect(dir string, useExisting bool) (*home, error) {
	h := &home{dir: dir, temporary: dir == ""}
	if h.temporary {
		return h, nil
	}
	return h, h.read(os.DirFS(dir), useExisting)
}

// read fills in h from the directory's files.
func (h *home) read(files fs.FS, useExisting bool) error {
	entries, err := fs.ReadDir(files, ".")
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" }) // as on a fresh volume
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("--db=%s: %w", h.dir, errors.Unwrap(err))
	case len(entries) == 0 && useExisting:
		return fmt.Errorf("there is no store in %s: fill one first, without --use_existing_db", h.dir)
	case len(entries) == 0:
		return nil
	}
	marker, err := fs.ReadFile(files, markerName)
	h.foreign = err != nil || json.Unmarshal(marker, &h.contents) != nil || h.contents.Owner != markerOwner
	if h.foreign && !useExisting {
		return fmt.Errorf("%s holds files that db-bench did not make, so it will not wipe it: "+
			"name a new or empty directory, or read a store there with --use_existing_db=1", h.dir)
	}
	return nil
}

// claim opens the directory, and makes and marks it unless it has files already. It inspects the
// directory again, since reading a data set may have taken long.
func (h *home) claim(useExisting bool) (err error) {
	if h.temporary {
		h.dir, err = os.MkdirTemp("", "winnow-db-bench-")
	} else if !useExisting {
		err = os.MkdirAll(h.dir, 0o777)
	}
	if err == nil {
		h.root, err = os.OpenRoot(h.dir)
	}
	if err != nil {
		return err
	}
	now := home{dir: h.dir}
	switch err := now.read(h.root.FS(), useExisting); {
	case err != nil:
		return err
	case now.foreign != h.foreign || now.contents != h.contents:
		return fmt.Errorf("%s changed while db-bench was starting", h.dir)
	case !h.foreign && h.contents.Owner == "":
		return h.save()
	}
	return nil
}

// checkPath fails if the path no longer leads to the directory. It goes before all that takes a path.
func (h *home) checkPath() error {
	held, err := h.root.Stat(".")
	if err != nil {
		return err
	}
	if named, err := os.Stat(h.dir); err != nil || !os.SameFile(held, named) {
		return fmt.Errorf("%s was moved or removed during the run", h.dir)
	}
	return nil
}

// save writes the marker by renaming, so that a killed run leaves the old one or the new.
func (h *home) save() error {
	h.contents.Owner = markerOwner
	marker, err := json.Marshal(h.contents)
	if err != nil {
		return err
	}
	if err := h.root.WriteFile(markerName+".new", append(marker, '\n'), 0o666); err != nil {
		return err
	}
	return h.root.Rename(markerName+".new", markerName)
}

// wipe deletes the store. It locks the directory and LOCK meanwhile, as a writer does, so it
// cannot wipe one in use.
func (h *home) wipe(compressionRatio float64) error {
	if err := h.checkPath(); err != nil {
		return err
	}
	h.contents = contents{CompressionRatio: compressionRatio}
	dir, err := vfs.OS.Hold(h.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	var lock io.Closer
	if err = dir.Exclude(); err == nil {
		lock, err = dir.Lock(filepath.Join(h.dir, manifest.LockName))
	}
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s: %w", h.dir, winnow.ErrLocked)
	} else if err != nil {
		return err
	}
	return errors.Join(h.save(), h.eachStoreFile(h.root.Remove), lock.Close())
}

// evict drops the store's files from the page cache.
func (h *home) evict() error {
	if err := h.checkPath(); err != nil {
		return err
	}
	return h.eachStoreFile(func(name string) error { return vfs.Evict(filepath.Join(h.dir, name)) })
}

// eachStoreFile calls do with the name of every file of the store but its lock.
func (h *home) eachStoreFile(do func(name string) error) error {
	entries, err := fs.ReadDir(h.root.FS(), ".")
	for _, entry := range entries {
		if err == nil && entry.Type().IsRegular() && isStoreFile(entry.Name()) {
			err = do(entry.Name())
		}
	}
	return err
}

func isStoreFile(name string) bool {
	_, ext := manifest.ParseName(name)
	return ext != "" || name == manifest.FileName || name == manifest.TempName || name == manifest.ReserveName || name == manifest.EnvelopeName
}

// release closes the directory, and deletes it if it is a temporary one.
func (h *home) release() error {
	if h.root == nil {
		return nil
	}
	if !h.temporary {
		return h.root.Close()
	}
	entries, err := fs.ReadDir(h.root.FS(), ".")
	for _, entry := range entries {
		err = errors.Join(err, h.root.RemoveAll(entry.Name()))
	}
	if err := errors.Join(err, h.checkPath(), h.root.Close()); err != nil {
		return err
	}
	return os.Remove(h.dir)
}
