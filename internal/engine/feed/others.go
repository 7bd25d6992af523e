package feed

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/wal"
)

const (
	pollInterval = 10 * time.Millisecond
	// A file that is being written can look damaged, so damage counts when it is met so many times in a row.
	readAttempts = 3
)

// othersLogs is the source of a read-only store. A write is durable once a marker follows it in its
// log, or the log has been flushed and is kept or gone. The manifest alone does not show that: its edit can
// be read before it is synced, and after that has failed.
type othersLogs struct {
	Parts
	tables *manifest.TableSet // for the manifest alone: none of its files is opened
	watch  manifest.Watch
	state  manifest.State
}

func newOthersLogs(p Parts) *othersLogs {
	return &othersLogs{Parts: p, tables: p.Tree.Dir.NewTableSet()}
}

func patiently(read func() error) (err error) {
	for range readAttempts {
		if err = read(); !errors.Is(err, base.ErrCorrupt) {
			break
		}
	}
	return err
}

func (s *othersLogs) look(l *log) (state, error) {
	var err error
	if l != nil && slices.Contains(s.state.Logs, l.number) {
		err = patiently(l.findMarker)
	}
	if err == nil {
		err = patiently(s.reload)
	}
	now := state{s.state.Feed, s.state.Keyspaces, s.state.LastSeq}
	if err != nil || l == nil || now.feed == nil {
		return now, err
	}
	e := extent{last: now.feed.LastIn(l.number)}
	if l.scout != nil {
		e.bytes, e.fillsBytes = l.scout.SyncedTo(), true
	}
	dir := s.Tree.Dir
	if past, kept := now.feed.Past(l.number); kept {
		e = pastExtent(past)
	} else if !slices.Contains(s.state.Logs, l.number) {
		switch err := dir.Exists(dir.LogPath(l.number)); {
		case errors.Is(err, fs.ErrNotExist):
			e = extent{bytes: wal.ToEnd, last: min(e.last, now.flushedSeq)}
		case err != nil:
			return now, err
		default: // its flush does not count yet
			now.flushedSeq = min(now.flushedSeq, l.seq)
		}
	}
	return now, l.extend(e)
}

func (s *othersLogs) reload() error {
	state, changed, err := s.watch.Reload(s.Tree.Dir, s.tables, nil)
	if changed {
		s.state = state
	}
	return err
}

// findMarker moves the scout past the records that have been appended.
func (l *log) findMarker() (err error) {
	if l.scout == nil {
		if l.scout, err = wal.NewReaderWith(l.file, l.path, l.secret); err != nil {
			return err
		}
	}
	for err = l.scout.Resume(l.scout.Offset(), wal.ToEnd); err == nil; {
		_, err = l.scout.Next()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *othersLogs) findLive(after, seq uint64) (*log, error) {
	for _, number := range slices.Backward(s.state.Logs) {
		if number <= after {
			break
		}
		l, err := s.openStarted(number)
		if err != nil || l != nil && l.seq <= seq {
			return l, err
		}
		l.close()
	}
	return nil, nil
}

// openStarted returns nil if the log has no record yet.
func (s *othersLogs) openStarted(number uint64) (*log, error) {
	l, err := openLog(s.Tree.Dir, number, 0)
	if err != nil {
		return nil, err
	}
	var record []byte
	err = patiently(func() (err error) {
		if err = l.reader.Resume(0, wal.ToEnd); err == nil {
			record, err = l.reader.Next()
		}
		return err
	})
	var ok bool
	if l.seq, ok = batch.ParseStart(record); ok {
		return l, nil
	}
	l.close()
	if err == nil {
		return nil, base.Corrupt(l.path, 0, "a record is malformed")
	} else if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return nil, err
}

// reaches reads the logs only for a position from after the store was opened or refreshed.
func (s *othersLogs) reaches(seq uint64) (bool, error) {
	for seq > max(s.Tree.Visible(), s.state.LastSeq) {
		l, err := s.findLive(0, seq)
		if errors.Is(err, fs.ErrNotExist) {
			before := s.state.Keyspaces
			if err := patiently(s.reload); err != nil {
				return false, err
			}
			if s.state.Keyspaces != before {
				continue
			}
		}
		if l == nil {
			return false, err
		}
		defer l.close()
		if err = l.extend(extent{bytes: wal.ToEnd, last: seq}); err == nil {
			_, err = l.next(seq)
		}
		return l.seq == seq, err
	}
	return true, nil
}

func (s *othersLogs) wait(ctx context.Context, _ uint64, _ int64) error {
	return work.Sleep(ctx, pollInterval)
}
