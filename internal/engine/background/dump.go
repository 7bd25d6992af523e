package background

import (
	"context"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
)

// syncingThreads is how many keyspaces a flush writes at once. Small ones mostly wait for their sync.
const syncingThreads = 4

// A Flush is a memtable to be written as a run on top of each keyspace that it has anything of.
type Flush struct {
	Memtable  *memtable.Table
	LastSeq   uint64              // later entries are left out
	Keyspaces *manifest.Keyspaces // and so are those of any other
	Readers   compaction.Readers
	// Hidden, if set, says which entries to leave out besides.
	Hidden func(keyspace uint32, e *base.Entry) bool

	log    *tree.Memtable // if set, its log may be kept as a blob file
	spread spread
}

// Flush writes the runs, and returns their tables and the edit that adds them. After an error it
// leaves no file behind.
func (w *Writer) Flush(ctx context.Context, f Flush) (*manifest.Edit, []*manifest.Table, error) {
	var keyspaces []*manifest.Keyspace
	written, keys := 0, 0
	for id, t := range f.Memtable.Keyspaces() {
		written, keys = written+1, keys+t.Len()
		if k := f.Keyspaces.Find(id); k != nil {
			keyspaces = append(keyspaces, k)
		}
	}
	if written > 1 { // a blob file belongs to one keyspace, whose compactions alone erase what it holds
		f.log = nil
	}
	threads := syncingThreads
	if !f.spread.concurrent {
		threads = 1
	}
	runs := make([][]*manifest.Table, len(keyspaces))
	err := base.Parallel(threads, len(keyspaces), func(i int) (err error) {
		share := f.spread.parts * f.Memtable.In(keyspaces[i].ID).Len() / max(keys, 1)
		runs[i], err = w.flushKeyspace(ctx, f, keyspaces[i], share)
		return err
	})
	tables := slices.Concat(runs...)
	if err != nil {
		for _, path := range manifest.Paths(tables) {
			_ = w.fsys.Remove(path) // or else the cleaner does, or the next Open
		}
		return nil, nil, err
	}
	for _, t := range tables {
		t.NewestWrite = f.LastSeq
	}
	edit := &manifest.Edit{LastSeq: f.LastSeq}
	edit.Add(manifest.Place{Order: f.LastSeq}, tables...)
	return edit, tables, nil
}

func (w *Writer) flushKeyspace(ctx context.Context, f Flush, k *manifest.Keyspace, parts int) ([]*manifest.Table, error) {
	m := f.Memtable.In(k.ID)
	dump := m.NewDump(f.LastSeq)
	defer dump.Close()
	bounds, bounded := dump.Bounds()
	var tombstones []base.RangeTombstone
	for t := range m.Tombstones().All() {
		if t.Seq > f.LastSeq {
			continue
		}
		if !bounded {
			bounds, bounded = t.Range, true
		}
		bounds = bounds.Union(t.Range)
		tombstones = append(tombstones, t)
	}
	source := func(int) compaction.Source {
		own := *dump // a copy moves by itself
		if f.Hidden == nil {
			return &own
		}
		return without{&own, func(e *base.Entry) bool { return f.Hidden(k.ID, e) }}
	}
	job, plan := w.Job(k), w.Picker(k).Flush(k.Version, bounds, m.Len(), f.LastSeq)
	kept := w.keepLog(f.log, job, source(0), bounds)
	if kept == nil {
		job.Threads = f.spread.threads()
		return job.WriteParts(ctx, plan, f.Readers, dump.Cuts(parts), source, tombstones)
	}
	plan.Blobs = manifest.Blobs{{BlobFile: kept.blobFile}}
	tables, err := job.Write(ctx, plan, f.Readers, kept, tombstones)
	kept.finish(tables)
	return tables, err
}

// without is a source without some of its entries.
type without struct {
	compaction.Source
	hidden func(*base.Entry) bool
}

func (w without) SeekGE(key []byte) *base.Entry { return w.from(w.Source.SeekGE(key)) }
func (w without) Next() *base.Entry             { return w.from(w.Source.Next()) }

func (w without) from(e *base.Entry) *base.Entry {
	for e != nil && w.hidden(e) {
		e = w.Source.Next()
	}
	return e
}
