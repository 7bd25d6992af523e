package background

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
)

// The Flusher writes frozen memtables to level 0, oldest first.
type Flusher struct {
	Worker *work.Worker
	parts  Parts
	added  func([]*manifest.Table)
}

// NewFlusher returns a flusher that tells added of the tables of each flush.
func NewFlusher(p Parts, added func([]*manifest.Table)) *Flusher {
	f := &Flusher{parts: p, added: added}
	f.Worker = p.Group.NewWorker("flushing", 1, f.FlushOldest)
	return f
}

// FlushOldest flushes the oldest memtable, if that is frozen.
func (f *Flusher) FlushOldest() (flushed bool, err error) {
	t := f.parts.Tree
	mems := t.Peek().Mems
	if len(mems) == 0 || !mems[len(mems)-1].Frozen() {
		return false, nil
	}
	m := mems[len(mems)-1]
	release, _ := f.parts.FlushSlots.Take(context.Background()) // Close needs it too, so nothing cancels it
	defer release()
	defer t.Reserve.Lend(m.Bytes.Load())()
	err = f.flush(m, nil)
	if errors.Is(err, syscall.ENOSPC) {
		t.Reserve.Spend()
		err = f.flushTrimmed(m)
	}
	return err == nil, err
}

// flushTrimmed leaves out what later memtables delete or overwrite, which may make m fit.
func (f *Flusher) flushTrimmed(m *tree.Memtable) error {
	keyspaces, _ := f.parts.Tree.Survey() // for Compact to wait on, since the view holds tables too
	defer f.parts.Tree.EndSurvey(keyspaces)
	ref, err := f.parts.Tree.Acquire(nil)
	if err != nil {
		return err
	}
	defer f.parts.Tree.Release(ref)
	if ref.View.SyncLogs() != nil { // a crash could then bring back a store without either write
		return f.flush(m, nil)
	}
	return f.flush(m, &ref.ReadState)
}

// flush writes m, without what the later memtables of durable hide, unless that is nil.
func (f *Flusher) flush(m *tree.Memtable, durable *tree.ReadState) error {
	p, began := f.parts, time.Now()
	if err := p.Tree.ResolveDoubt(); err != nil {
		return err
	}
	p.Tree.Clock.NowOrLatest()
	flush := Flush{Memtable: m.Table, LastSeq: m.LastSeq(), log: m}
	flush.Keyspaces, flush.Readers = p.Tree.Survey()
	defer p.Tree.EndSurvey(flush.Keyspaces)
	flush.spread = p.spreadOf(m.Bytes.Load(), p.Tree.Peek().Mems[0].Frozen())
	if durable != nil {
		flush.Hidden = hiddenBy(*durable, flush.Readers.Snapshots)
	}
	edit, tables, err := p.Writer.Flush(context.Background(), flush)
	if err != nil {
		return err
	}
	edit.DropLogsTo = m.LogNumber
	if err := p.Tree.Commit(edit, manifest.Paths(tables), m); err != nil {
		return err
	}
	p.Counters.Flushes.Add(1)
	p.Counters.Wrote(tables)
	p.Logger.Debug("flushed", "bytes", manifest.Sum(tables).Bytes, "took", time.Since(began))
	f.added(tables)
	return nil
}

// hiddenBy returns a test of whether a write in the later memtables of state hides an entry of
// the oldest from every reader.
func hiddenBy(state tree.ReadState, snapshots []uint64) func(uint32, *base.Entry) bool {
	later := state.View.Mems[:len(state.View.Mems)-1]
	return func(keyspace uint32, e *base.Entry) bool {
		seq := state.Seq
		if i, _ := slices.BinarySearch(snapshots, e.Seq); i < len(snapshots) {
			seq = min(seq, snapshots[i])
		}
		var newer base.Entry
		return slices.ContainsFunc(later, func(m *tree.Memtable) bool {
			t, seq := m.In(keyspace), min(seq, m.LastSeq())
			return t != nil && (t.Tombstones().Find(e.Key, seq) != nil ||
				t.Get(e.Key, memtable.HashIn(keyspace, e.Key), seq, &newer) && newer.Kind != base.KindMerge)
		})
	}
}
