package feed

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine/disk"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

// A log is one that a cursor has open, and which stays readable if the store removes it. A nil one is empty.
type log struct {
	number uint64
	path   string
	file   vfs.File
	secret *crypt.Secret
	reader *wal.Reader
	scout  *wal.Reader // looks for markers ahead of reader, in another process's log

	started bool
	seq     uint64 // of the last write that reader has passed
	offset  int64  // where reader stopped
	extent  extent
	stopped bool // reader has come to the end of the extent
}

// An extent is the part of a log that may be read.
type extent struct {
	bytes int64
	last  uint64
	// The records must fill the bytes, or reach the last write. Whatever stops them short is damage.
	fillsBytes, reachesLast bool
}

func pastExtent(l manifest.PastLog) extent {
	return extent{bytes: l.Size, last: l.Last, reachesLast: true}
}

// openLog opens a log that follows the write numbered after, under whichever name it has by now.
func openLog(dir *disk.Dir, number, after uint64) (*log, error) {
	l := &log{number: number, path: dir.LogPath(number), secret: dir.Keys.Log(number), seq: after, stopped: true}
	var err error
	if l.file, err = dir.Open(l.path); errors.Is(err, fs.ErrNotExist) {
		l.path = dir.PastLogPath(number)
		l.file, err = dir.Open(l.path)
	}
	if err != nil {
		return nil, err
	}
	if l.reader, err = wal.NewReaderWith(l.file, l.path, l.secret); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *log) close() {
	if l != nil {
		_ = l.file.Close() // nothing was written
	}
}

// extend may be called only when next has returned nothing.
func (l *log) extend(e extent) error {
	if e == l.extent {
		return nil
	}
	l.extent, l.stopped = e, false
	return l.reader.Resume(l.offset, e.bytes)
}

// next returns the batch that follows the write seq, or an empty one at the end of the extent.
func (l *log) next(seq uint64) (batch.Batch, error) {
	for l != nil && !l.stopped {
		record, err := l.reader.Next()
		if l.offset = l.reader.Offset(); errors.Is(err, io.EOF) {
			l.stopped = true
			if e := l.extent; e.fillsBytes && l.offset < e.bytes || e.reachesLast && l.seq < e.last {
				return batch.Batch{}, base.Corrupt(l.path, l.offset, "writes that were synced cannot be read")
			}
			break
		} else if err != nil {
			return batch.Batch{}, err
		}
		if b, err := l.take(record, seq); b.Count > 0 || err != nil {
			return b, err
		}
	}
	return batch.Batch{}, nil
}

// take returns a record as a batch, unless it has no writes beyond seq, or has some beyond the extent.
func (l *log) take(record []byte, seq uint64) (batch.Batch, error) {
	if !l.started {
		if after, ok := batch.ParseStart(record); !ok || after != l.seq {
			return batch.Batch{}, base.Corrupt(l.path, l.offset, "it does not begin where it should")
		}
		l.started = true
		return batch.Batch{}, nil
	}
	b, ok := batch.Parse(record)
	first, last := l.seq+1, l.seq+uint64(b.Count)
	switch {
	case !ok:
		return batch.Batch{}, base.Corrupt(l.path, l.offset, "a record is malformed")
	case last > l.extent.last:
		l.stopped = true
		return batch.Batch{}, nil
	case first <= seq && seq < last:
		return batch.Batch{}, fmt.Errorf("%w: no commit ends at that position", base.ErrGap)
	}
	if l.seq = last; last <= seq {
		return batch.Batch{}, nil
	}
	return b, nil
}
