package tree

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

// maxPastLogs bounds the history's files, and so its record in the manifest.
const maxPastLogs = 4096

// KeepLimit is the limit on history that means whatever the manifest has.
const KeepLimit = -1

// A history decides which logs stay after their flush, for the change feed.
type history struct {
	limit     int64 // bytes to keep in any case, or KeepLimit
	heldLimit int64 // bytes to keep for a Hold
	feed      atomic.Pointer[manifest.Feed]
	trimmer   *work.Worker
	erased    atomic.Uint64 // only a Hold keeps the logs up to this write

	// Tree.commitMu guards these.
	epoch *manifest.Epoch // goes into the next edit, and so before any of its writes
	shed  bool            // the next edit drops every log

	mu     sync.Mutex // a leaf; guards what follows
	holds  map[*Hold]bool
	closed bool
}

// A Hold keeps the history after a write, up to a limit of bytes.
type Hold struct {
	seq     atomic.Uint64
	history *history
}

// Feed returns the feed as the manifest has it, or nil. It is at least as new as any view that was loaded before.
func (t *Tree) Feed() *manifest.Feed { return t.history.feed.Load() }

// Hold keeps the history after seq until it is released.
func (t *Tree) Hold(seq uint64) *Hold {
	h := &Hold{history: &t.history}
	h.seq.Store(seq)
	t.history.mu.Lock()
	defer t.history.mu.Unlock()
	if t.history.holds == nil {
		t.history.holds = map[*Hold]bool{}
	}
	t.history.holds[h] = true
	return h
}

// Advance gives up the history up to seq. Its files go at the next Tidy or flush.
func (h *Hold) Advance(seq uint64) { h.seq.Store(seq) }

// Tidy has the logs removed that nothing keeps any longer.
func (h *Hold) Tidy() {
	if f := h.history.feed.Load(); f != nil && len(h.history.kept(f.History, f.Limit)) < len(f.History) {
		h.history.trimmer.Kick()
	}
}

// Release ends the hold. It may be called again.
func (h *Hold) Release() {
	h.history.mu.Lock()
	delete(h.history.holds, h)
	h.history.mu.Unlock()
	h.Tidy()
}

// Holds returns how many holds there are, and the last write that the oldest has given up.
func (t *Tree) Holds() (count int, oldest uint64) { return t.history.oldestHold(0) }

// oldestHold leaves out the holds below from, which have lost their place already.
func (h *history) oldestHold(from uint64) (count int, oldest uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	oldest = math.MaxUint64
	for hold := range h.holds {
		if seq := hold.seq.Load(); seq >= from && !h.closed {
			count, oldest = count+1, min(oldest, seq)
		}
	}
	return count, oldest
}

// kept returns the newest logs, as far back as the limit or a hold reaches.
func (h *history) kept(logs []manifest.PastLog, limit int64) []manifest.PastLog {
	// from returns the first of the newest logs that it takes to reach so many bytes.
	from := func(bytes int64) int {
		i := len(logs)
		for ; i > max(len(logs)-maxPastLogs, 0) && bytes > 0; i-- {
			bytes -= logs[i-1].Size
		}
		return i
	}
	first, reach := from(limit), from(h.heldLimit)
	for first < len(logs) && logs[first].Last <= h.erased.Load() {
		first++
	}
	if reach < first {
		_, held := h.oldestHold(logs[reach].After)
		for first > reach && logs[first-1].Last > held {
			first--
		}
	}
	return logs[first:]
}

// KeepsHistory reports whether the options ask for history.
func (t *Tree) KeepsHistory() bool {
	f := t.Feed()
	return f != nil && t.history.limitFor(f) > 0
}

func (h *history) limitFor(f *manifest.Feed) int64 {
	if h.limit == KeepLimit {
		return f.Limit
	}
	return h.limit
}

// sealForHistory makes the log of a memtable that is being flushed durable, if anybody wants it kept.
// If that fails the history ends there, and the flush goes on.
func (t *Tree) sealForHistory(m *Memtable) []manifest.PastLog {
	if m.Log == nil || m.LastSeq() == m.After || t.Feed() == nil {
		return nil
	}
	from := m.After
	if past := t.Feed().History; len(past) > 0 {
		from = past[0].After
	}
	if _, held := t.history.oldestHold(from); held >= m.LastSeq() && !t.KeepsHistory() {
		return nil
	}
	size, err := m.Log.Seal()
	if err != nil {
		return nil
	}
	return []manifest.PastLog{{Number: m.LogNumber, After: m.After, Last: m.LastSeq(), Size: size}}
}

// EndHolds makes every hold void, since the store is being closed.
func (t *Tree) EndHolds() {
	t.history.mu.Lock()
	defer t.history.mu.Unlock()
	t.history.closed = true
}

// BeginEpoch marks the writes from now on as those of a new writer. That costs no write of its own,
// unless the store has only just got its feed and has a limit to record.
func (t *Tree) BeginEpoch() {
	t.commitMu.Lock()
	defer t.commitMu.Unlock()
	t.beginEpoch(t.Visible(), t.NextNumber()-1)
	if f := t.Feed(); f != nil && f.Limit != t.history.limitFor(f) {
		_ = t.commitLocked(new(manifest.Edit), nil, nil, nil) // or else the next edit does
	}
}

// beginEpoch needs commitMu.
func (t *Tree) beginEpoch(after, log uint64) { t.history.epoch = new(manifest.NewEpoch(after, log)) }

// amend gives edit the feed that follows from it, if that differs from the state's. It needs commitMu.
func (h *history) amend(edit *manifest.Edit, state manifest.State) {
	old := state.Feed
	if edit.Feed = nil; old == nil {
		return
	}
	next := *old
	next.Limit = h.limitFor(old)
	logs := old.History
	if added := edit.PastLogs; len(added) > 0 {
		if len(logs) > 0 && logs[len(logs)-1].Last != added[0].After {
			logs = nil
		}
		logs = slices.Concat(logs, added)
	}
	if h.shed || len(logs) > 0 && logs[len(logs)-1].Last != max(state.LastSeq, edit.LastSeq) { // as after a bulk load
		logs = nil
	}
	if next.History = h.kept(logs, next.Limit); h.epoch != nil {
		next.Epochs = next.WithEpoch(*h.epoch)
	}
	if h.epoch != nil || next.Limit != old.Limit || !slices.Equal(next.History, old.History) {
		edit.Feed = &next
	}
}

// adoptFeed follows an edit that has succeeded, and comes before its view. It needs commitMu.
func (t *Tree) adoptFeed(before, after *manifest.Feed) {
	h := &t.history
	if before != nil {
		h.epoch, h.shed = nil, false
	}
	if h.feed.Store(after); before == nil || before == after {
		return
	}
	for _, l := range before.History {
		if _, kept := after.Past(l.Number); kept {
			break
		}
		t.cleaner.add(cleanup{path: t.Dir.PastLogPath(l.Number)})
	}
}

// trimHistory drops the logs that their holds have passed.
func (t *Tree) trimHistory() error {
	if f := t.Feed(); f == nil || len(t.history.kept(f.History, f.Limit)) == len(f.History) {
		return nil
	}
	return t.Commit(new(manifest.Edit), nil, nil)
}

// ShedHistory gives up all of the history, since the disk is full.
func (t *Tree) ShedHistory() error {
	if f := t.Feed(); f == nil || len(f.History) == 0 {
		return nil
	}
	t.commitMu.Lock()
	t.history.shed = true
	t.commitMu.Unlock()
	if err := t.Commit(new(manifest.Edit), nil, nil); !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	// There is no room even to record it. The store opens without these files, so they go first.
	for _, l := range t.Feed().History {
		t.Remove([]string{t.Dir.PastLogPath(l.Number)})
	}
	return t.Commit(new(manifest.Edit), nil, nil)
}

// Position returns the snapshot's position, and holds the history after it until the snapshot is closed.
func (s *Snapshot) Position() manifest.Position {
	t := s.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.hold == nil && !s.closed.Load() {
		s.hold = t.Hold(s.Seq)
	}
	return t.Feed().Position(s.Seq)
}
