package admin

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// Check reads every file from the disk again, and reports all that are damaged. A file that is whole
// loses any mark of damage.
func (s *Store) Check(ctx context.Context) error {
	ref, err := s.Tree.Acquire(nil)
	if err != nil {
		return err
	}
	defer s.Tree.Release(ref)
	errs := []error{s.checkManifest(ref.View), checkLevels(ref.View)}
	for _, m := range ref.View.Mems {
		errs = append(errs, s.checkLog(m))
	}
	blobs := s.newBlobCheck(ref.View.Keyspaces.Blobs())
	defer blobs.close()
	for _, t := range ref.View.Keyspaces.Tables() {
		err := s.checkTable(ctx, t, blobs)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil {
			t.MarkDamaged(nil)
		}
		errs = append(errs, err)
	}
	return errors.Join(append(errs, blobs.finish())...)
}

// checkManifest has nothing to do for a read-only store, whose Open has just done it, and
// whose manifest a writer may be changing.
func (s *Store) checkManifest(v *tree.View) error {
	if s.ReadOnly {
		return nil
	}
	dir := s.Tree.Dir
	return s.Tree.Inspect(func(state manifest.State, inDoubt bool) error {
		stored, err := dir.LoadManifest(s.Tree.Tables)
		if err == nil && !inDoubt && !stored.Equal(state) {
			err = base.Corrupt(dir.Join(manifest.FileName), 0, "it has lost edits")
		}
		// A spare log belongs to no memtable yet, but Open needs it all the same.
		for _, number := range state.Logs {
			if !slices.ContainsFunc(v.Mems, func(m *tree.Memtable) bool { return m.LogNumber == number }) {
				err = errors.Join(err, dir.ReadLog(number, func(*wal.Reader) error { return nil }))
			}
		}
		return err
	})
}

// checkLevels checks what the manifest's reader cannot: that no table is from the future,
// and that a run of level 0 has nothing newer than its place says.
func checkLevels(v *tree.View) error {
	for place, t := range v.Keyspaces.Tables() {
		if t.LastSeq() > v.FlushedSeq || place.Level == 0 && t.LastSeq() > place.Order {
			return base.Corrupt(t.Path(), 0, "it has writes too new for its place in the tree")
		}
	}
	return nil
}

// checkLog knows how long the log should be, so it also finds what recovery would take
// for a torn tail.
func (s *Store) checkLog(m *tree.Memtable) error {
	if m.Log == nil {
		return nil
	}
	// What is appended while the log is read may be seen in part, so only this much counts.
	appended, _ := m.Log.Size()
	if s.Sync {
		_ = m.Log.Sync() // records wait in memory for it, and Err tells of a failure
	}
	var reached int64
	err := s.Tree.Dir.ReadLog(m.LogNumber, func(r *wal.Reader) (err error) {
		for err == nil && reached < appended {
			_, err = r.Next()
			reached = r.Offset()
		}
		return err
	})
	switch {
	case reached >= appended || m.Flushed():
		return nil
	case !errors.Is(err, io.EOF):
		return err
	case m.Log.Err() != nil: // it was given up, and its memtable is to be flushed
		return nil
	}
	return base.Corrupt(s.Tree.Dir.LogPath(m.LogNumber), reached, "records that were written cannot be read")
}

// checkTable opens the table afresh, so that nothing cached hides damage.
func (s *Store) checkTable(ctx context.Context, t *manifest.Table, blobs *blobCheck) error {
	c := cache.New(max(t.FilterBytes*2, 1<<20))
	defer c.Close()
	file := t.File()
	if !s.ReadOnly { // where the open descriptor may be all that is left of it
		file = cache.NewFiles(s.Tree.Dir, 1).File(t.Path(), t.Size)
		defer file.Close()
	}
	opts := s.Tree.Tables.Options
	r, err := sstable.Open(file, c, sstable.ReaderOptions{Keyed: opts.Keyed, Secret: opts.Secret, Unmapped: true})
	if err != nil {
		return err
	}
	if !r.Properties().Equal(t.Properties) {
		return base.Corrupt(t.Path(), 0, "not the table that the manifest describes")
	}
	err = r.Verify(ctx)
	if err == nil {
		err = blobs.table(ctx, t, r)
	}
	if err == nil {
		err = s.checkSize(file)
	}
	return err
}

// checkSize has nothing to do for a read-only store, where the file may have lost its name.
func (s *Store) checkSize(file *cache.File) error {
	if s.ReadOnly {
		return nil
	}
	info, err := s.Tree.Dir.Stat(file.Name)
	if err == nil && info.Size() != file.Size {
		err = base.Corrupt(file.Name, min(info.Size(), file.Size), "the file's length has changed")
	}
	return err
}
