package engine

import (
	"context"
	"time"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
)

// The flusher writes frozen memtables to level 0, oldest first.
type flusher struct {
	*worker
	tree      *tree
	compactor *compactor
}

func newFlusher(t *tree, c *compactor) *flusher {
	f := &flusher{tree: t, compactor: c}
	f.worker = newWorker(t.env, "flushing", 1, f.flushOldest)
	return f
}

func (f *flusher) flushOldest() (bool, error) {
	t, mems := f.tree, f.tree.peek().mems
	if len(mems) == 0 || !mems[len(mems)-1].frozen.Load() {
		return false, nil
	}
	if err := t.resolveDoubt(); err != nil {
		return false, err
	}
	m, began := mems[len(mems)-1], time.Now()
	version, readers := t.survey()
	defer t.releaseVersion(version)
	// Close needs the flush too, so it is never cancelled.
	edit, tables, err := writeMemtable(context.Background(), t.picker, t.job, version, readers, m.Table, m.lastSeq)
	if err != nil {
		return false, err
	}
	edit.DropLogsTo = m.logNumber
	logBytes, _ := m.log.Size()
	if err := t.commit(edit, paths(tables), m); err != nil {
		return false, err
	}
	t.stats.flushes.Add(1)
	t.stats.flushedLogBytes.Add(logBytes)
	t.stats.wrote(tables)
	t.Logger.Debug("flushed", "bytes", manifest.Sum(tables).Bytes, "took", time.Since(began))
	f.compactor.kick()
	return true, nil
}

// writeMemtable writes the entries of m up to seq as a run on top of version, and
// returns the edit that adds it.
func writeMemtable(ctx context.Context, picker *compaction.Picker, job *compaction.Job, version *manifest.Version,
	readers compaction.Readers, m *memtable.Table, seq uint64,
) (*manifest.Edit, []*manifest.Table, error) {
	dump := m.NewDump(seq)
	defer dump.Close()
	bounds, bounded := dump.Bounds()
	var spans []base.RangeTombstone
	for span := range m.Tombstones().All() {
		if span.Seq > seq {
			continue
		}
		if !bounded {
			bounds, bounded = span.Range, true
		}
		spans, bounds = append(spans, span), bounds.Union(span.Range)
	}
	plan := picker.Flush(version, bounds, m.Len(), seq)
	tables, err := job.Write(ctx, plan, readers, dump, spans)
	edit := plan.Edit(tables)
	edit.LastSeq = seq
	return edit, tables, err
}
