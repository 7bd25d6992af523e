package engine

import (
	"errors"
	"io"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/wal"
)

// A replayer turns logs back into memtables, and hands each to full.
//
// A log begins by saying where the one before it ended. If that is further than the
// replay got, power was lost before the earlier log was synced, and what follows the gap
// must not be kept. But logs are synced in order, so after a gap a marker means damage.
type replayer struct {
	pool *memtable.Pool
	full func(m *memtable.Table, lastSeq uint64) error

	mem     *memtable.Table
	lastSeq uint64
	gap     bool
	// Where the last log before the gap stopped.
	path   string
	offset int64
}

func (t *tree) replay(state manifest.State, full func(*memtable.Table, uint64) error) error {
	// All are opened first, since a writer beside a read-only store may soon remove them.
	files := make([]vfs.File, len(state.Logs))
	for i, number := range state.Logs {
		file, err := openLog(t.FS, manifest.Path(t.Dir, number, manifest.LogExt))
		if err != nil {
			return err
		}
		defer file.Close()
		files[i] = file
	}
	r := replayer{pool: t.pool, full: full, lastSeq: state.LastSeq}
	for i, number := range state.Logs {
		if err := r.replayLog(files[i], manifest.Path(t.Dir, number, manifest.LogExt)); err != nil {
			return err
		}
	}
	return r.finish()
}

func (r *replayer) replayLog(file vfs.File, path string) error {
	log, err := wal.NewReader(file, path)
	if err != nil {
		return err
	}
	for first := true; ; first = false {
		record, err := log.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		ok := true
		if first {
			var after uint64
			after, ok = batch.ParseStart(record)
			r.gap = r.gap || after != r.lastSeq
		} else if !r.gap {
			if ok, err = r.add(record); err != nil {
				return err
			}
		}
		if !ok {
			return base.Corrupt(path, log.Offset(), "a record is malformed")
		}
	}
	if !r.gap || r.path == "" {
		r.path, r.offset = path, log.Offset()
	}
	if r.gap && log.Synced() {
		return base.Corrupt(r.path, r.offset, "writes are missing before those that were synced in "+path)
	}
	return nil
}

// add applies a batch, and returns false if it is malformed.
func (r *replayer) add(record []byte) (ok bool, err error) {
	b, ok := batch.Parse(record)
	if !ok {
		return false, nil
	}
	if r.mem == nil || !r.mem.Fits(b.Count, len(record)) {
		if err := r.finish(); err != nil {
			return true, err
		}
		r.mem = r.pool.New(b.Count, len(record))
	}
	insert(r.mem, record, r.lastSeq)
	r.lastSeq += uint64(b.Count)
	return true, nil
}

func (r *replayer) finish() error {
	m := r.mem
	if r.mem = nil; m == nil {
		return nil
	}
	return r.full(m, r.lastSeq)
}
