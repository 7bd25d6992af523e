package tree

import (
	"iter"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

// The fileCleaner frees mappings and files once no reader can reach them.
type fileCleaner struct {
	worker   *work.Worker
	dir      *disk.Dir
	logger   *slog.Logger
	feed     func() *manifest.Feed
	readOnly bool // it closes files, and removes none
	cleanups work.Queue[cleanup]

	mu       sync.Mutex
	obsolete map[string]bool // files that have left the manifest and are still on disk
}

// A cleanup has one field set.
type cleanup struct {
	holder interface{ Unref() []manifest.Stored } // of files, to let go of
	log    *wal.Writer                            // to close
	path   string                                 // to remove
}

func newFileCleaner(p Parts, feed func() *manifest.Feed) *fileCleaner {
	c := &fileCleaner{dir: p.Dir, logger: p.Logger, feed: feed, readOnly: p.ReadOnly, obsolete: map[string]bool{}}
	c.worker = p.Group.NewWorker("removing old files", 1, c.work)
	return c
}

func (c *fileCleaner) add(item cleanup) {
	c.cleanups.Add(item)
	c.worker.Kick()
}

// retryingFS leaves to the cleaner what it fails to remove.
type retryingFS struct {
	vfs.FS
	cleaner *fileCleaner
}

func (r retryingFS) Remove(path string) error {
	err := r.FS.Remove(path)
	if disk.IgnoreMissing(err) != nil {
		r.cleaner.add(cleanup{path: path})
	}
	return err
}

// noteObsolete notes files that have left the manifest for good.
func (c *fileCleaner) noteObsolete(files []manifest.Stored) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range files {
		c.obsolete[f.Path()] = true
	}
}

func (c *fileCleaner) anyObsolete(files iter.Seq[manifest.Stored]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f := range files {
		if c.obsolete[f.Path()] {
			return true
		}
	}
	return false
}

// obsoleteFiles returns the files that edit, which leads from before to after, drops for good.
func obsoleteFiles(before, after *manifest.Keyspaces, edit *manifest.Edit) (files []manifest.Stored) {
	if len(edit.DropTables) == 0 {
		return nil
	}
	v, next := before.Find(edit.Keyspace).Version, after.Find(edit.Keyspace).Version
	for _, t := range v.Tables() {
		moved := func(p manifest.Placed) bool { return p.Table == t }
		if slices.Contains(edit.DropTables, t.Number) && !slices.ContainsFunc(edit.AddTables, moved) {
			files = append(files, t)
		}
	}
	for _, u := range v.Blobs {
		if next.Blobs.Find(u.Number) == nil {
			files = append(files, u.BlobFile)
		}
	}
	return files
}

func (c *fileCleaner) work() (bool, error) {
	items := c.cleanups.Take()
	var unused []string
	for _, item := range items {
		if item.holder != nil {
			for _, f := range item.holder.Unref() {
				f.Close()
				unused = append(unused, f.Path())
			}
		}
	}
	return len(items) > 0, c.remove(append(unused, closeLogs(items)...))
}

// closeLogs closes the logs among items, and returns the paths among them.
func closeLogs(items []cleanup) (paths []string) {
	for _, item := range items {
		if item.log != nil {
			_ = item.log.Close() // its writes are in a table
		} else if item.path != "" {
			paths = append(paths, item.path)
		}
	}
	return paths
}

// remove keeps what it cannot remove for the next attempt.
func (c *fileCleaner) remove(paths []string) (err error) {
	if len(paths) == 0 || c.readOnly || c.dir.CheckManifest() != nil { // the names may now be another store's
		return nil
	}
	for _, path := range paths {
		if removeErr := disk.IgnoreMissing(c.removeOne(path)); removeErr != nil {
			err = removeErr
			c.cleanups.Add(cleanup{path: path})
			continue
		}
		c.mu.Lock()
		delete(c.obsolete, path)
		c.mu.Unlock()
	}
	return err
}

// removeOne only renames a log that is in the history.
func (c *fileCleaner) removeOne(path string) error {
	if number, ext := manifest.ParseName(filepath.Base(path)); ext == manifest.LogExt {
		if _, kept := c.feed().Past(number); kept {
			return c.dir.RetireLog(number)
		}
	}
	return c.dir.Remove(path)
}

// close removes every obsolete file, held or not: the tables are closed, so nobody reads them again.
func (c *fileCleaner) close() {
	c.mu.Lock()
	obsolete := slices.Sorted(maps.Keys(c.obsolete))
	c.mu.Unlock()
	if err := c.remove(append(obsolete, closeLogs(c.cleanups.Close())...)); err != nil {
		c.logger.Warn("an old file is left for the next Open", "error", err)
	}
}
