package engine

import (
	"container/list"
	"math"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// A clock gives the time for expiry, in Unix milliseconds, and never steps back.
type clock struct {
	source func() time.Time
	latest atomic.Int64
}

func newClock(source func() time.Time) *clock {
	c := &clock{source: source}
	if source == nil {
		c.source = time.Now
	}
	c.latest.Store(math.MinInt64)
	return c
}

func (c *clock) now() int64 {
	now := min(c.source().UnixMilli(), base.Never-1)
	for {
		if latest := c.latest.Load(); latest >= now || c.latest.CompareAndSwap(latest, now) {
			return max(latest, now)
		}
	}
}

// Time returns the store's time, in Unix milliseconds.
func (e *Engine) Time() int64 { return e.clock.now() }

// Snapshot is a sequence number and a time that compactions respect. It holds no
// memory and no files.
type Snapshot struct {
	engine *Engine
	seq    uint64
	time   int64
	place  *list.Element
	closed atomic.Bool
}

// NewSnapshot returns a snapshot of the present. If the store is closed, so is the snapshot.
func (e *Engine) NewSnapshot() *Snapshot {
	t, now := e.tree, e.clock.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	// A compaction may have read the clock since, and the snapshot must not be behind it.
	s := &Snapshot{engine: e, seq: t.visible.Load(), time: max(now, e.clock.latest.Load())}
	s.place = t.snapshots.PushBack(s)
	return s
}

func (s *Snapshot) err() error {
	if s.closed.Load() {
		return base.ErrClosed
	}
	return nil
}

// Close releases the snapshot. It may be called again.
func (s *Snapshot) Close() {
	if s.closed.Swap(true) {
		return
	}
	t := s.engine.tree
	t.mu.Lock()
	oldest := t.snapshots.Front() == s.place
	t.snapshots.Remove(s.place)
	t.mu.Unlock()
	if c := s.engine.compactor; oldest && c.awaitsSnapshot.Load() {
		c.kick()
	}
}

// survey returns the current version, which the caller gives to releaseVersion, and
// the readers that a compaction of it must respect.
func (t *tree) survey() (*manifest.Version, compaction.Readers) {
	readers := compaction.Readers{Time: t.clock.now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	for e := t.snapshots.Front(); e != nil; e = e.Next() {
		s := e.Value.(*Snapshot)
		if n := len(readers.Snapshots); n == 0 || readers.Snapshots[n-1] != s.seq {
			readers.Snapshots = append(readers.Snapshots, s.seq)
		}
		readers.Time = min(readers.Time, s.time)
	}
	version := t.view.Load().version
	version.Ref()
	return version, readers
}

func (t *tree) releaseVersion(v *manifest.Version) { t.janitor.add(chore{version: v}) }
