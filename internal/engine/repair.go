package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// Loss is something that a repair could not read, and the keys that it may have been about.
type Loss struct {
	base.Range
	Cause error
}

func (l Loss) coversAll() bool { return l.Covers(base.Range{}) }

// A salvage is what can be read of a damaged store. It trusts no level, and orders the
// versions of a key by sequence number alone.
type salvage struct {
	Config
	shelf  *manifest.TableSet
	pool   *memtable.Pool
	files  []*cache.File
	newest newest
	losses []Loss
	// tableSeq is the highest sequence number in the tables.
	tableSeq uint64
}

// Repair builds a store in dst from what can be read in src, and returns how many keys it
// has. It writes nothing in src.
func Repair(ctx context.Context, src, dst Config) (keys int64, losses []Loss, err error) {
	s := &salvage{Config: src, shelf: src.newShelf(), pool: src.newPool()}
	defer s.close()
	if _, err := src.FS.Stat(filepath.Join(src.Dir, manifest.LockName)); err == nil {
		// Any other failure, as on a disk that is mounted read-only, is no sign of a writer.
		if lock, err := lockFile(src.FS, src.Dir); err == nil {
			defer lock.Close()
		} else if errors.Is(err, base.ErrLocked) {
			return 0, nil, err
		}
	}
	files, err := listDir(src.FS, src.Dir)
	if err != nil {
		return 0, nil, err
	}
	if !files.manifest && len(files.numbered) == 0 {
		return 0, nil, fmt.Errorf("no store in %s: %w", src.Dir, fs.ErrNotExist)
	}
	if _, err := missingDirs(dst.FS, dst.Dir); err != nil {
		return 0, nil, err
	}
	if err := s.gather(ctx, files); err != nil {
		return 0, nil, err
	}
	if err := Build(ctx, dst, &s.newest); err != nil {
		return 0, nil, err
	}
	return s.newest.keys, s.losses, nil
}

func (s *salvage) close() {
	s.shelf.Close()
	s.pool.Close()
	for _, file := range s.files {
		file.Close()
	}
}

// lose records damage, and passes any other error on: a repair must not give up data
// because the disk or the process had a bad moment.
func (s *salvage) lose(span base.Range, err error) error {
	if !errors.Is(err, base.ErrCorrupt) && !unreadable(err) {
		return err
	}
	s.losses = append(s.losses, Loss{span.Clone(), err})
	return nil
}

func (s *salvage) gather(ctx context.Context, files listing) error {
	state, err := loadManifest(s.FS, s.shelf)
	if err == nil && slices.ContainsFunc(files.numbered, func(f numberedFile) bool {
		return f.ext == manifest.LogExt && files.follows(f, state)
	}) {
		err = base.Corrupt(filepath.Join(s.Dir, manifest.FileName), 0, "it has lost its end")
	}
	if err != nil {
		// Without a manifest nobody can say which files are missing, or obsolete.
		if err := s.lose(base.Range{}, err); err != nil {
			return err
		}
		return s.addUnnamed(ctx, files, 0)
	}
	// A manifest that names missing files may have lost the edits that replaced them.
	if _, err := files.compare(state); errors.Is(err, base.ErrCorrupt) {
		if err := s.addUnnamed(ctx, files, state.NextFile); err != nil {
			return err
		}
	}
	for _, t := range state.Version.Tables() {
		if err := errors.Join(ctx.Err(), s.addTable(t)); err != nil {
			return err
		}
	}
	s.tableSeq = max(s.tableSeq, state.LastSeq)
	return s.addLogs(ctx, state.Logs, state.LastSeq)
}

// addUnnamed takes the files numbered from first on for live. Since they may not have been,
// every key that they could affect is reported.
func (s *salvage) addUnnamed(ctx context.Context, files listing, first uint64) error {
	var logs []uint64
	for _, f := range slices.Backward(files.numbered) {
		info, err := s.FS.Stat(files.path(f))
		if err = errors.Join(ctx.Err(), err); err != nil {
			return err
		}
		switch {
		case f.number < first || !info.Mode().IsRegular():
		case f.ext == manifest.LogExt:
			logs = slices.Insert(logs, 0, f.number)
		default:
			err = s.addUnnamedTable(files.path(f), info.Size(), first == 0)
		}
		if err != nil {
			return err
		}
	}
	if first > 0 {
		return nil // such logs have no records
	}
	return s.addLogs(ctx, logs, 0)
}

func (s *salvage) addUnnamedTable(path string, size int64, allReported bool) error {
	r, err := s.openTable(path, size, 0)
	switch {
	case err == nil:
		if s.addReader(r, 0); !allReported {
			return s.lose(r.Properties().Bounds, base.Corrupt(path, 0, "the manifest does not name it"))
		}
	case allReported:
		return s.lose(base.Range{}, err)
	case !errors.Is(err, base.ErrCorrupt): // or else it was never finished
		return err
	}
	return nil
}

func (s *salvage) addTable(t *manifest.Table) error {
	r, err := s.openTable(t.Path(), t.Size, t.BaseSeq)
	if err == nil && r.Properties().Salt != t.Salt {
		err = base.Corrupt(t.Path(), 0, "not the table that the manifest names")
	}
	if err != nil {
		return s.lose(t.Bounds, err)
	}
	s.addReader(r, t.BaseSeq)
	return nil
}

func (s *salvage) openTable(path string, size int64, baseSeq uint64) (*sstable.Reader, error) {
	file := s.shelf.Files.File(path, size)
	s.files = append(s.files, file)
	return sstable.Open(file, s.shelf.Cache, sstable.ReaderOptions{BaseSeq: baseSeq, Unmapped: true})
}

func (s *salvage) addReader(r *sstable.Reader, baseSeq uint64) {
	it := &salvageIterator{salvage: s, loss: -1}
	it.Init(r, base.MaxSeq)
	s.newest.add(it, r.Tombstones())
	s.tableSeq = max(s.tableSeq, baseSeq+uint64(r.Properties().MaxSeq))
}

// addLogs replays every whole record, past any damage. Their order is still that of the
// file, and a lost one may have been about any key.
func (s *salvage) addLogs(ctx context.Context, logs []uint64, lastSeq uint64) error {
	r := replayer{pool: s.pool, lastSeq: lastSeq, full: func(m *memtable.Table, _ uint64) error {
		it := new(memtable.Iterator)
		it.Init(m, base.MaxSeq)
		s.newest.add(it, m.Tombstones())
		return ctx.Err()
	}}
	for _, number := range logs {
		path := manifest.Path(s.Dir, number, manifest.LogExt)
		err := readLog(s.FS, path, func(log *wal.Reader) error { return s.addLog(&r, log, path) })
		if err != nil {
			if err := s.lose(base.Range{}, err); err != nil {
				return err
			}
		}
	}
	return r.finish()
}

func (s *salvage) addLog(r *replayer, log *wal.Reader, path string) error {
	for first := true; ; first = false {
		record, err := s.nextRecord(log)
		if errors.Is(err, io.EOF) {
			r.path, r.offset = path, log.Offset()
			return nil
		} else if err != nil {
			return err
		}
		after, ok := batch.ParseStart(record)
		if ok {
			if after != r.lastSeq && !slices.ContainsFunc(s.losses, Loss.coversAll) {
				s.losses = append(s.losses, Loss{Cause: base.Corrupt(cmp.Or(r.path, path), r.offset, "writes are missing before those in "+path)})
			}
			r.lastSeq = max(r.lastSeq, after)
			continue
		}
		if first { // the log no longer says where it starts, and is most likely newer than the tables
			r.lastSeq = max(r.lastSeq, s.tableSeq)
		}
		if ok, err = r.add(record); err != nil {
			return err
		} else if !ok {
			s.losses = append(s.losses, Loss{Cause: base.Corrupt(path, log.Offset(), "a record is malformed")})
		}
	}
}

func (s *salvage) nextRecord(log *wal.Reader) ([]byte, error) {
	for {
		record, err := log.Next()
		if !errors.Is(err, base.ErrCorrupt) {
			return record, err
		}
		s.losses = append(s.losses, Loss{Cause: err})
		if err := log.Skip(); err != nil {
			return nil, err
		}
	}
}
