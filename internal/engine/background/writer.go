// Package background turns memtables into tables, and keeps the tables in shape. The Flusher
// writes frozen memtables. The Compactor runs the merges that the picker plans, and those that
// callers ask for. The Reclaimer finds dead data, and has the Compactor trim it from
// tables and collect it from blob files.
//
// Each reads versions that it has surveyed, and changes the store by one edit of the tree. None
// takes the commit lock, so a writer may wait for any of them. Only a flush has to do with more
// than one keyspace.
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
	"github.com/winnow/winnow/sstable"
)

// Parts are what all background work uses.
type Parts struct {
	Group    *work.Group
	Tree     *tree.Tree
	Writer   *Writer
	Counters *metrics.Counters
	Logger   *slog.Logger
	// The slots are those that the store shares with others.
	FlushSlots, CompactionSlots work.Slots
	// PartSize is the least that a thread of its own is started for.
	PartSize int64
}

// KeepExpired is the readers of a job that must not act on the time.
var KeepExpired = compaction.Readers{Time: math.MinInt64}

// TableOptions say how tables are sized and written, unless their keyspace has settings of its own.
type TableOptions struct {
	MemtableSize int64
	Compression  sstable.Compression
	Filter       manifest.FilterSettings
	MinBlobSize  int
}

// Check returns an error if the options need a newer format than a store's.
func (o TableOptions) Check(format int) error {
	if o.Filter.Dense {
		return NeedFormat2("Options.Filter.Dense", format)
	}
	return nil
}

// NeedFormat2 returns an error if a store's format is too old for a feature.
func NeedFormat2(feature string, format int) error {
	if format >= base.Format2 {
		return nil
	}
	return fmt.Errorf("winnow: %s needs a store of format 2, not %d (see Options.Format): %w", feature, format, errors.ErrUnsupported)
}

// A Writer plans and writes the tables of one store.
type Writer struct {
	TableOptions
	Format     int
	TableLimit int64 // as in compaction.Picker

	fsys      vfs.FS
	tables    *manifest.TableSet
	newNumber func() uint64
	keyed     bloom.Hasher
}

// NewWriter returns a writer of tables on fsys, for the store that has state.
func (o TableOptions) NewWriter(fsys vfs.FS, tables *manifest.TableSet, state manifest.State, newNumber func() uint64) *Writer {
	return &Writer{TableOptions: o, Format: state.Format, fsys: fsys, tables: tables, newNumber: newNumber, keyed: bloom.Keyed(state.Secret)}
}

// Until returns a writer that stops waiting for the disk when ctx ends.
func (w *Writer) Until(ctx context.Context) *Writer {
	until := *w
	until.fsys = work.DetachSyncs(ctx, w.fsys)
	return &until
}

func (w *Writer) filterOf(k *manifest.Keyspace) manifest.FilterSettings {
	if k.OwnFilter {
		return k.Filter
	}
	return w.Filter
}

// Picker returns the picker for a keyspace.
func (w *Writer) Picker(k *manifest.Keyspace) *compaction.Picker {
	f := w.filterOf(k)
	return &compaction.Picker{
		Keyspace: k, MemtableSize: w.MemtableSize, TableLimit: w.TableLimit,
		Filters: compaction.FilterBudget{BitsPerKey: f.BitsPerKey, WastedReads: f.WastedReads, Uniform: f.Uniform, Dense: f.Dense},
	}
}

// Job returns the job for a keyspace.
func (w *Writer) Job(k *manifest.Keyspace) *compaction.Job {
	f := w.filterOf(k)
	job := &compaction.Job{
		FS: w.fsys, Shelf: w.tables, NewNumber: w.newNumber,
		Format: w.Format, Compression: w.Compression, Prefix: f.Prefix, MinBlobSize: w.MinBlobSize,
	}
	if k.OwnCompression {
		job.Compression = k.Compression
	}
	if f.Keyed {
		job.Hasher = w.keyed
	}
	return job
}
