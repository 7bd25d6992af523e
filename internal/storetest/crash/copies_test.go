package crash

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// A simCopy is a checkpoint or a restored backup.
type simCopy struct {
	dir      string
	entries  []winnow.Entry
	keys     [][]byte // one of which opens it
	finished bool
}

// copyWith has build make a store of the present content in a new directory.
func (s *simulation) copyWith(build func(dir string, opts *winnow.Options) error) error {
	s.copy = &simCopy{dir: filepath.Join("copies", fmt.Sprint(s.steps)), entries: s.acknowledged(), keys: s.keys}
	err := withAnyKey(s.keys, func(key []byte) error { return build(s.copy.dir, WithKey(Tiny(), key)) })
	if s.copy.finished = err == nil; s.copy.finished {
		if s.lastCopy != nil { // or every image would grow
			s.discard(s.lastCopy)
		}
		s.lastCopy = s.copy
	}
	return err
}

// discard checks a copy after the store has removed tables that they shared, and removes it.
func (s *simulation) discard(c *simCopy) {
	s.examineCopy(s.disk.PowerLoss(s.dice.Uint64()), c)
	names, err := s.disk.List(c.dir)
	for _, name := range append(names, "") {
		err = errors.Join(err, s.disk.Remove(filepath.Join(c.dir, name)))
	}
	Must(s, errors.Join(err, s.disk.SyncDir("copies")))
}

// examineCopy insists that a copy is whole, or else unfinished and no store at all.
func (s *simulation) examineCopy(image *faultfs.Disk, c *simCopy) {
	db, err := s.openReadOnly(image, c.dir, c.keys)
	if !c.finished && (errors.Is(err, winnow.ErrCorrupt) || errors.Is(err, fs.ErrNotExist)) {
		s.tally[tallyHalfCopy]++
		return
	}
	Must(s, err)
	entries, err := scanStore(db)
	Must(s, errors.Join(err, db.Close()))
	WantEntries(s, entries, unexpiredAt(c.entries, s.clock.Now()))
}

func (s *simulation) checkpoint(fsys vfs.FS) error {
	return s.copyWith(func(dir string, _ *winnow.Options) error { return CheckpointOn(context.Background(), s.db, fsys, dir) })
}

// noLinks is a file system without hard links.
type noLinks struct{ vfs.FS }

type noLinksDir struct{ vfs.Dir }

func (f noLinks) WithMode(perm fs.FileMode) vfs.FS { return noLinks{f.FS.WithMode(perm)} }

func (f noLinks) Hold(path string) (vfs.Dir, error) {
	dir, err := f.FS.Hold(path)
	if err != nil {
		return nil, err
	}
	return noLinksDir{dir}, nil
}

func (noLinksDir) LinkFrom(vfs.Dir, string) error { return errors.ErrUnsupported }

func (s *simulation) restore() error {
	var stream bytes.Buffer
	if err := s.db.Backup(context.Background(), &stream); err != nil {
		return err
	}
	if s.search != nil {
		s.search.In("a backup", stream.Bytes())
	}
	return s.copyWith(func(dir string, opts *winnow.Options) error {
		return RestoreOn(context.Background(), s.fsys, dir, opts, bytes.NewReader(stream.Bytes()))
	})
}

func (s *simulation) bucket() backup.Bucket { return BucketOn(s.inject(s.bucketDisk)) }

func (s *simulation) backUpToBucket() error {
	if _, err := backup.Create(context.Background(), s.db, s.bucket()); err != nil {
		return err
	}
	return s.restoreBucket()
}

// streamToBucket catches up with whatever has happened since the last backup, and then with more
// writes. A stream has goroutines and retries of its own, so it meets no fault and no crash meanwhile.
func (s *simulation) streamToBucket() error {
	for _, before := range []func() error{s.single, s.batch} {
		if err := errors.Join(before(), s.durably(s.db.Sync())); err != nil {
			return err
		}
		s.fsys.SetHook(nil)
		Must(s, StreamOnce(s.db, s.bucket()))
		s.watch()
	}
	segments, _ := s.bucketDisk.List(filepath.Join("bucket", "segments")) // there may be none
	s.tally[tallySegments] += len(segments)
	return s.restoreBucket()
}

func (s *simulation) restoreBucket() error {
	Must(s, ErrorOf(backup.Prune(context.Background(), s.bucket(), s.clock.Now())))
	return s.copyWith(func(dir string, opts *winnow.Options) error {
		return RestoreBucketOn(context.Background(), s.fsys, dir, opts, s.bucket())
	})
}
