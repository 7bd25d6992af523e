package engine

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

// The janitor frees mappings and files once no reader can reach them.
type janitor struct {
	*worker
	views *recycler

	mu       sync.Mutex // guards what follows
	chores   []chore
	obsolete map[string]bool // tables that have left the manifest and are still on disk
	closed   bool
}

// A chore has one field set.
type chore struct {
	version *manifest.Version
	log     *wal.Writer
	path    string
}

func newJanitor(env *env) *janitor {
	j := &janitor{obsolete: map[string]bool{}}
	j.worker = newWorker(env, "removing old files", 1, j.work)
	j.views = newRecycler(j)
	return j
}

func (j *janitor) add(c chore) {
	j.mu.Lock()
	if !j.closed {
		j.chores = append(j.chores, c)
	}
	j.mu.Unlock()
	j.kick()
}

// sweptFS is the file system for those who remove their own file after a failure, when the
// removal is likely to fail too. The janitor then keeps trying.
type sweptFS struct {
	vfs.FS
	janitor *janitor
}

func (s sweptFS) Remove(path string) error {
	err := s.FS.Remove(path)
	if ignoreMissing(err) != nil {
		s.janitor.add(chore{path: path})
	}
	return err
}

// expect notes the tables that edit drops from v for good.
func (j *janitor) expect(v *manifest.Version, edit *manifest.Edit) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, t := range v.Tables() {
		if slices.Contains(edit.DropTables, t.Number) {
			j.obsolete[t.Path()] = true
		}
	}
	for _, t := range edit.AddTables {
		delete(j.obsolete, t.Path())
	}
}

func (j *janitor) take() []chore {
	j.mu.Lock()
	defer j.mu.Unlock()
	chores := j.chores
	j.chores = nil
	return chores
}

func (j *janitor) work() (bool, error) {
	chores := j.take()
	var files []string
	for _, c := range chores {
		if c.version != nil {
			for _, t := range c.version.Unref() {
				t.Close()
				files = append(files, t.Path())
			}
		}
	}
	return len(chores) > 0, j.removeAll(chores, files)
}

// removeAll closes the chores' logs and removes their files, and then the given ones.
// What cannot be removed is kept for the next attempt.
func (j *janitor) removeAll(chores []chore, files []string) (err error) {
	for _, c := range chores {
		if c.log != nil {
			_ = c.log.Close() // its writes are in a table
		} else if c.path != "" {
			files = append(files, c.path)
		}
	}
	for _, path := range files {
		removeErr := j.env.FS.Remove(path)
		j.mu.Lock()
		if removeErr == nil || errors.Is(removeErr, fs.ErrNotExist) {
			delete(j.obsolete, path)
		} else {
			err, j.chores = removeErr, append(j.chores, chore{path: path})
		}
		j.mu.Unlock()
	}
	return err
}

// sweep waits for the chores so far. A file that cannot be removed is for Health to report.
func (j *janitor) sweep(ctx context.Context) error {
	if err := errors.Join(j.views.finish(ctx), j.finish(ctx)); err != nil && ctx.Err() != nil {
		return err
	}
	return nil
}

// close removes every obsolete file, held or not: the shelf is closed, so nobody reads
// them again. Memtables that iterators still hold are left to the collector.
func (j *janitor) close() {
	j.views.close()
	j.mu.Lock()
	j.closed = true
	obsolete := slices.Sorted(maps.Keys(j.obsolete))
	j.mu.Unlock()
	if err := j.removeAll(j.take(), obsolete); err != nil {
		j.env.Logger.Warn("an old file is left for the next Open", "error", err)
	}
}
