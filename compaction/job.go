package compaction

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/merge"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

// A job looks at its context after this many bytes. Shorter jobs always finish, so
// that a store which is only ever open for a moment still gets compacted.
const cancelEvery = 2 << 20

// Job writes the tables of a plan.
type Job struct {
	FS          vfs.FS
	Shelf       *manifest.Shelf
	NewNumber   func() uint64
	Compression sstable.Compression
	Hasher      bloom.Hasher
	Prefix      base.PrefixRule
	Format      int // 0 means 1
	// MinBlobSize, if not 0, is the size from which a value goes to a blob file. That needs format 2.
	MinBlobSize int
	// Merge cuts its work into about so many Parts, and writes those on up to so many Threads.
	Parts, Threads int
}

// Source is the part of base.Iterator that a job needs.
type Source interface {
	SeekGE(key []byte) *base.Entry
	Next() *base.Entry
	Err() error
}

// Merge merges the plan's inputs into new tables, whose content and blobs are durable. After an error it
// leaves no file behind, and has marked an input that it could not read as damaged.
func (j *Job) Merge(ctx context.Context, plan *Plan, readers Readers) ([]*manifest.Table, error) {
	if plan.covered(readers) {
		return nil, nil
	}
	inputs, err := plan.spareUntouched()
	if err != nil {
		return nil, err
	}
	tombstones, err := rangeTombstones(inputs)
	if err != nil {
		return nil, err
	}
	cuts := evenCuts(inputs, j.Parts)
	runs := make([][]*manifest.RunIterator, len(cuts)+1)
	tables, err := j.writeParts(ctx, plan, readers, cuts, tombstones, func(i int, filter *versionFilter) Source {
		merged := new(merge.Iterator)
		for _, run := range inputs {
			if tables := slices.DeleteFunc(slices.Clone(run.Tables), filter.erases); len(tables) > 0 {
				it := iteratorPool.Get().(*manifest.RunIterator)
				it.Init(part(run, tables...), base.Range{}, base.MaxSeq)
				runs[i] = append(runs[i], it)
				merged.Sources = append(merged.Sources, it)
			}
		}
		return merged
	})
	for _, it := range slices.Concat(runs...) {
		_ = noteUnreadable(it.Current(), it.Err()) // the merge has returned it
		it.Release()
		iteratorPool.Put(it)
	}
	return tables, err
}

// iteratorPool keeps their buffers, which are large where inputs are read from the disk.
var iteratorPool = sync.Pool{New: func() any { return new(manifest.RunIterator) }}

// noteUnreadable marks t as damaged if err is how a bad sector shows, and returns err.
func noteUnreadable(t *manifest.Table, err error) error {
	if errors.Is(err, syscall.EIO) {
		t.MarkDamaged(err)
	}
	return err
}

func rangeTombstones(runs []*manifest.Run) (all []base.RangeTombstone, err error) {
	for _, run := range runs {
		for _, t := range run.Tables {
			if t.RangeDeletions == 0 {
				continue
			}
			r, err := t.Reader()
			if err != nil {
				return nil, noteUnreadable(t, err)
			}
			all = slices.AppendSeq(all, r.Tombstones().All())
		}
	}
	return all, nil
}

// Write is Merge for entries and range deletions that are not in tables yet.
func (j *Job) Write(ctx context.Context, plan *Plan, readers Readers, source Source, spans []base.Span) ([]*manifest.Table, error) {
	return j.WriteParts(ctx, plan, readers, nil, func(int) Source { return source }, spans)
}
