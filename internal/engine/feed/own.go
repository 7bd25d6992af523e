package feed

import (
	"context"
	"fmt"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/work"
)

// A sync slows the writes that follow it. So a consumer that gets more than busyRate bytes a second
// asks for one less and less often, down to once in longestPause.
const (
	busyRate     = 16 << 20
	longestPause = 100 * time.Millisecond
)

// ownLogs is the source of a store that this process writes.
type ownLogs struct {
	Parts
	lastWait time.Time
}

func (s *ownLogs) look(l *log) (state, error) {
	visible := s.Tree.Visible()
	view := s.Tree.Peek()
	now := state{s.Tree.Feed(), view.Keyspaces, view.FlushedSeq}
	if l == nil {
		return now, nil
	}
	if past, ok := now.feed.Past(l.number); ok && past.Last <= now.flushedSeq {
		return now, l.extend(pastExtent(past))
	}
	for _, m := range view.Mems {
		if m.LogNumber == l.number {
			return now, l.extend(extent{bytes: m.Log.SyncedTo(), last: min(visible, m.LastSeq()), fillsBytes: true})
		}
	}
	return now, nil
}

func (s *ownLogs) findLive(after, seq uint64) (*log, error) {
	for _, m := range s.Tree.Peek().Mems {
		switch {
		case m.LogNumber <= after || m.After > seq:
		case m.Log != nil:
			return openLog(s.Tree.Dir, m.LogNumber, m.After)
		case m.LastSeq() > seq:
			return nil, fmt.Errorf("%w: the store was recovered on a full disk, and kept no history", base.ErrGap)
		}
	}
	return nil, nil
}

func (s *ownLogs) reaches(seq uint64) (bool, error) {
	return seq <= max(s.Tree.Visible(), s.Tree.Peek().FlushedSeq), nil
}

func (s *ownLogs) wait(ctx context.Context, seq uint64, read int64) error {
	pause := min(time.Duration(float64(read)/busyRate*float64(time.Second)), longestPause) - time.Since(s.lastWait)
	if pause > time.Millisecond && !s.Group.Stepped() {
		if err := work.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	s.lastWait = time.Now()
	return s.Committer.AwaitDurable(ctx, seq)
}
