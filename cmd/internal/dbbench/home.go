package dbbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
}

// A home is the store's directory. db-bench deletes only the store's own files, and only in a
// directory that it found missing or empty and then marked.
type home struct {
	dir       string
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
	entries, err := os.ReadDir(dir)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("--db: %w", err)
	case len(entries) == 0 && useExisting:
		return nil, fmt.Errorf("there is no store in %s: fill one first, without --use_existing_db", dir)
	case len(entries) == 0:
		return h, nil
	}
	marker, err := os.ReadFile(filepath.Join(dir, markerName))
	h.foreign = err != nil || json.Unmarshal(marker, &h.contents) != nil || h.contents.Owner != markerOwner
	if h.foreign && !useExisting {
		return nil, fmt.Errorf("%s holds files that db-bench did not make, so it will not wipe it: "+
			"name a new or empty directory, or read a store there with --use_existing_db=1", dir)
	}
	return h, nil
}

// create makes and marks the directory, unless it has files already.
func (h *home) create() (err error) {
	switch {
	case h.temporary:
		h.dir, err = os.MkdirTemp("", "winnow-db-bench-")
	case !h.foreign && h.contents.Owner == "":
		if err = os.MkdirAll(h.dir, 0o777); err == nil {
			err = h.save()
		}
	}
	return err
}

// save writes the marker by renaming, so that a killed run leaves the old one or the new.
func (h *home) save() error {
	h.contents.Owner = markerOwner
	marker, err := json.Marshal(h.contents)
	if err != nil {
		return err
	}
	path := filepath.Join(h.dir, markerName)
	if err := os.WriteFile(path+".new", append(marker, '\n'), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// wipe deletes the store. It holds the store's lock meanwhile, so it cannot wipe one in use.
func (h *home) wipe(compressionRatio float64) error {
	h.contents = contents{CompressionRatio: compressionRatio}
	lock, err := vfs.OS.Lock(filepath.Join(h.dir, manifest.LockName))
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s: %w", h.dir, winnow.ErrLocked)
	} else if err != nil {
		return err
	}
	return errors.Join(h.save(), h.eachStoreFile(os.Remove), lock.Close())
}

// eachStoreFile calls do with the path of every file of the store but its lock.
func (h *home) eachStoreFile(do func(path string) error) error {
	entries, err := os.ReadDir(h.dir)
	for _, entry := range entries {
		if err == nil && entry.Type().IsRegular() && isStoreFile(entry.Name()) {
			err = do(filepath.Join(h.dir, entry.Name()))
		}
	}
	return err
}

func isStoreFile(name string) bool {
	_, ext := manifest.ParseName(name)
	return ext != "" || name == manifest.FileName || name == manifest.TempName
}

// remove deletes the directory if it is a temporary one.
func (h *home) remove() error {
	if !h.temporary {
		return nil
	}
	return os.RemoveAll(h.dir)
}
