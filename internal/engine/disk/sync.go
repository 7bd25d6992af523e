package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// slowSync is how long a sync may take before the disk counts as stalled.
const slowSync = 2 * time.Second

// syncTimes knows when each sync that is under way began.
type syncTimes struct {
	mu    sync.Mutex
	began map[string]time.Time // by path
}

func (s *syncTimes) run(path string, sync func() error) error {
	s.mu.Lock()
	if s.began == nil {
		s.began = map[string]time.Time{}
	}
	s.began[path] = time.Now()
	s.mu.Unlock()
	err := sync()
	s.mu.Lock()
	delete(s.began, path)
	s.mu.Unlock()
	return err
}

// Stalled returns an error while a sync is taking too long.
func (d *Dir) Stalled() error {
	d.syncs.mu.Lock()
	defer d.syncs.mu.Unlock()
	for path, began := range d.syncs.began {
		if took := time.Since(began); took >= slowSync {
			return fmt.Errorf("winnow: the disk is stalled: a sync of %s has taken %v so far", path, took.Round(time.Millisecond))
		}
	}
	return nil
}

// SyncDir implements vfs.FS.
func (d *Dir) SyncDir(dir string) error {
	return d.syncs.run(dir, func() error { return d.Dir.SyncDir(dir) })
}

// Create implements vfs.FS.
func (d *Dir) Create(name string) (vfs.File, error) {
	file, err := d.Dir.Create(name)
	if err != nil {
		return nil, err
	}
	return &watchedFile{file, d, name}, nil
}

type watchedFile struct {
	vfs.File
	dir  *Dir
	path string
}

// Sync fails for a log that has lost its name, since no Open would find what it holds.
func (f *watchedFile) Sync() error {
	err := f.dir.syncs.run(f.path, f.File.Sync)
	if err == nil && filepath.Ext(f.path) == manifest.LogExt {
		if gone := f.dir.Exists(f.path); errors.Is(gone, fs.ErrNotExist) {
			return gone
		}
	}
	return err
}

// Rewrite makes the present content of a log or the manifest durable, without needing room.
// It writes every page again in place, since after a failed sync a page can be clean in the
// cache and yet not on the disk.
func (d *Dir) Rewrite(path string) error {
	file, err := d.OpenWritable(path)
	if err != nil {
		return err
	}
	defer file.Close()
	page := make([]byte, vfs.RegionSize)
	for at := int64(0); ; at += int64(len(page)) {
		n, readErr := file.ReadAt(page, at)
		if data := bytes.TrimRight(page[:n], "\x00"); len(data) > 0 { // a hole would need room
			if _, err := file.WriteAt(data, at); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return file.Sync()
		} else if readErr != nil {
			return readErr
		}
	}
}
