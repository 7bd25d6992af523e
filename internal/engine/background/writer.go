// Package background turns memtables into tables, and keeps the tables in shape. The Flusher
// writes frozen memtables. The Compactor runs the merges that the picker plans, and those that
// callers ask for. The Reclaimer finds dead data, and has the Compactor trim it from
// tables and collect it from blob files.
//
// Each reads a version that it has surveyed, and changes the store by one edit of the tree. None
// takes the commit lock, so a writer may wait for any of them.
//
// Compactor.mu is held while a plan is made and claimed, and comes before the tree's locks.
package background

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// Parts are what all background work uses.
type Parts struct {
	Group    *work.Group
	Tree     *tree.Tree
	Writer   *Writer
	Counters *metrics.Counters
	Logger   *slog.Logger
}

// KeepExpired is the readers of a job that must not act on the time.
var KeepExpired = compaction.Readers{Time: math.MinInt64}

// TableOptions say how tables are sized and written.
type TableOptions struct {
	MemtableSize int64
	Compression  sstable.Compression
	Filters      compaction.FilterBudget
	Prefix       base.PrefixRule
	Keyed        bool
	MinBlobSize  int
}

// Check returns an error if the options need a newer format than a store's.
func (o TableOptions) Check(format int) error {
	if o.Filters.Dense && format < base.Format2 {
		return fmt.Errorf("winnow: Options.Filter.Dense needs a store of format 2, not %d (see Options.Format): %w", format, errors.ErrUnsupported)
	}
	return nil
}

// A Writer plans and writes the tables of one store.
type Writer struct {
	Picker *compaction.Picker
	Job    *compaction.Job
}

// NewWriter returns a writer of tables on fsys, for the store that has state.
func (o TableOptions) NewWriter(fsys vfs.FS, tables *manifest.TableSet, state manifest.State, newNumber func() uint64) *Writer {
	job := &compaction.Job{
		FS: fsys, Shelf: tables, NewNumber: newNumber,
		Format: state.Format, Compression: o.Compression, Prefix: o.Prefix, MinBlobSize: o.MinBlobSize,
	}
	if o.Keyed {
		job.Hasher = bloom.Keyed(state.Secret)
	}
	return &Writer{&compaction.Picker{MemtableSize: o.MemtableSize, Filters: o.Filters}, job}
}

// Until returns a writer that stops waiting for the disk when ctx ends.
func (w *Writer) Until(ctx context.Context) *Writer {
	job := *w.Job
	job.FS = work.DetachSyncs(ctx, job.FS)
	return &Writer{w.Picker, &job}
}

// A Flush is a memtable to be written as a run on top of a version.
type Flush struct {
	Memtable *memtable.Table
	LastSeq  uint64 // later entries are left out
	Version  *manifest.Version
	Readers  compaction.Readers
	// Hidden, if set, says which entries to leave out besides.
	Hidden func(*base.Entry) bool

	log *tree.Memtable // if set, its log may be kept as a blob file
}

// Flush writes the run, and returns its tables and the edit that adds them.
func (w *Writer) Flush(ctx context.Context, f Flush) (*manifest.Edit, []*manifest.Table, error) {
	dump := f.Memtable.NewDump(f.LastSeq)
	defer dump.Close()
	bounds, bounded := dump.Bounds()
	var tombstones []base.RangeTombstone
	for t := range f.Memtable.Tombstones().All() {
		if t.Seq > f.LastSeq {
			continue
		}
		if !bounded {
			bounds, bounded = t.Range, true
		}
		bounds = bounds.Union(t.Range)
		tombstones = append(tombstones, t)
	}
	var source compaction.Source = dump
	if f.Hidden != nil {
		source = without{dump, f.Hidden}
	}
	plan := w.Picker.Flush(f.Version, bounds, f.Memtable.Len(), f.LastSeq)
	kept := w.keepLog(f.log, source, bounds)
	if kept != nil {
		source, plan.Blobs = kept, manifest.Blobs{{BlobFile: kept.blobFile}}
	}
	tables, err := w.Job.Write(ctx, plan, f.Readers, source, tombstones)
	if kept != nil {
		kept.finish(tables)
	}
	for _, t := range tables {
		t.NewestWrite = f.LastSeq
	}
	edit := plan.Edit(tables)
	edit.LastSeq = f.LastSeq
	return edit, tables, err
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
