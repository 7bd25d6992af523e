package engine

import (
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

// A salvage is what can be read of a damaged store. It trusts no level, and orders the
// versions of a key by sequence number alone.
type salvage struct {
	Config
	shelf  *manifest.Shelf
	pool   *memtable.Pool
	files  []*cache.File
	newest newest
	losses []Loss
}

// Repair builds a store in dst from what can be read in src, and returns how many keys it
// has. It writes nothing in src.
func Repair(ctx context.Context, src, dst Config) (keys int64, losses []Loss, err error) {
	s := &salvage{Config: src, shelf: src.newShelf(), pool: src.newPool()}
	defer s.close()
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
	state, err := manifest.Load(s.FS, s.shelf)
	if errors.Is(err, fs.ErrNotExist) {
		err = base.Corrupt(filepath.Join(s.Dir, manifest.FileName), 0, "the file is missing")
	}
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
		if state, err = s.guessState(files); err != nil {
			return err
		}
	}
	for _, t := range state.Version.Tables() {
		if err := errors.Join(ctx.Err(), s.addTable(t)); err != nil {
			return err
		}
	}
	return s.addLogs(ctx, state)
}

// guessState takes every file for live, each table as a run of its own.
func (s *salvage) guessState(files listing) (manifest.State, error) {
	state := manifest.State{Version: new(manifest.Version)}
	for _, f := range slices.Backward(files.numbered) {
		if f.ext == manifest.LogExt {
			state.Logs = slices.Insert(state.Logs, 0, f.number)
			continue
		}
		info, err := s.FS.Stat(files.path(f))
		if err != nil {
			return state, err
		}
		t := s.shelf.NewTable(f.number, info.Size(), sstable.Properties{Salt: -1})
		state.Version.Runs = append(state.Version.Runs, manifest.NewRun(manifest.Place{}, []*manifest.Table{t}))
	}
	return state, nil
}

func (s *salvage) addTable(t *manifest.Table) error {
	file := s.shelf.Files.File(t.Path(), t.Size)
	s.files = append(s.files, file)
	r, err := sstable.Open(file, s.shelf.Cache, sstable.ReaderOptions{BaseSeq: t.BaseSeq, Unmapped: true})
	if err == nil && t.Salt >= 0 && r.Properties().Salt != t.Salt {
		err = base.Corrupt(t.Path(), 0, "not the table that the manifest names")
	}
	if err != nil {
		return s.lose(t.Bounds, err)
	}
	it := &salvageIterator{salvage: s}
	it.Init(r, base.MaxSeq)
	s.newest.add(it, r.Tombstones())
	return nil
}

// addLogs replays every whole record, past any damage. Their order is still that of the
// file, and a lost one may have been about any key.
func (s *salvage) addLogs(ctx context.Context, state manifest.State) error {
	r := replayer{pool: s.pool, lastSeq: state.LastSeq, full: func(m *memtable.Table, _ uint64) error {
		it := new(memtable.Iterator)
		it.Init(m, base.MaxSeq)
		s.newest.add(it, m.Tombstones())
		return ctx.Err()
	}}
	guessed := state.NextFile == 0
	for _, number := range state.Logs {
		path := manifest.Path(s.Dir, number, manifest.LogExt)
		err := readLog(s.FS, path, func(log *wal.Reader) error { return s.addLog(&r, log, path, guessed) })
		if err != nil {
			if err := s.lose(base.Range{}, err); err != nil {
				return err
			}
		}
	}
	return r.finish()
}

func (s *salvage) addLog(r *replayer, log *wal.Reader, path string, guessed bool) error {
	for {
		record, err := log.Next()
		if errors.Is(err, base.ErrCorrupt) {
			s.losses = append(s.losses, Loss{Cause: err})
			if err = log.Skip(); err == nil {
				continue
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if after, ok := batch.ParseStart(record); ok {
			if after != r.lastSeq && !guessed {
				s.losses = append(s.losses, Loss{Cause: base.Corrupt(path, log.Offset(), "writes are missing before this log")})
			}
			r.lastSeq = max(r.lastSeq, after)
		} else if _, err := r.add(record); err != nil {
			return err
		}
	}
}
