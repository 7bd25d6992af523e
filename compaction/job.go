package compaction

import (
	"bytes"
	"context"
	"slices"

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
}

// Source is the part of base.Iterator that a job needs.
type Source interface {
	SeekGE(key []byte) *base.Entry
	Next() *base.Entry
	Err() error
}

// Merge merges the plan's inputs into new tables, whose content is durable.
// After an error it leaves no file behind.
func (j *Job) Merge(ctx context.Context, plan *Plan, readers Readers) ([]*manifest.Table, error) {
	var spans []base.RangeTombstone
	for _, run := range plan.Inputs {
		for _, t := range run.Tables {
			if t.RangeDeletions == 0 {
				continue
			}
			r, err := t.Reader()
			if err != nil {
				return nil, err
			}
			spans = slices.AppendSeq(spans, r.Tombstones().All())
		}
	}
	s := newVersionFilter(plan, readers, spans)
	var merged merge.Iterator
	for _, run := range plan.Inputs {
		if tables := slices.DeleteFunc(slices.Clone(run.Tables), s.erases); len(tables) > 0 {
			it := new(manifest.RunIterator)
			it.Init(part(run, tables...), base.Range{}, base.MaxSeq)
			merged.Sources = append(merged.Sources, it)
		}
	}
	return j.write(ctx, plan, s, &merged)
}

// Write is Merge for entries and range deletions that are not in tables yet.
func (j *Job) Write(ctx context.Context, plan *Plan, readers Readers, source Source, spans []base.Span) ([]*manifest.Table, error) {
	return j.write(ctx, plan, newVersionFilter(plan, readers, spans), source)
}

func (j *Job) write(ctx context.Context, plan *Plan, s *versionFilter, source Source) ([]*manifest.Table, error) {
	out := output{job: j, plan: plan, spans: s.keptSpans()}
	err := out.fill(ctx, s, source)
	if err != nil {
		out.abandon()
		return nil, err
	}
	return out.tables, nil
}

// output cuts a stream of entries into tables. All versions of a key go in one table,
// and each table gets the part of every range deletion that lies before the next.
type output struct {
	job    *Job
	plan   *Plan
	spans  []base.Fragments
	tables []*manifest.Table

	writer         *sstable.Writer // nil between tables
	number         uint64
	start          []byte // where the last table's share of the key space ended
	deletionSample deletionSample
	hidden         int64 // raw bytes kept only for snapshots
}

func (o *output) fill(ctx context.Context, s *versionFilter, source Source) error {
	var kept base.Entry
	unchecked := 0
	for e := source.SeekGE(nil); e != nil; e = source.Next() {
		if unchecked += len(e.Key) + len(e.Value) + 16; unchecked >= cancelEvery {
			if unchecked = 0; ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		if decision := s.decide(e, &kept); decision != dropped {
			if err := o.add(&kept, decision); err != nil {
				return err
			}
		}
	}
	if err := source.Err(); err != nil {
		return err
	}
	return o.finish(nil)
}

func (o *output) add(e *base.Entry, f decision) error {
	w := o.writer
	if w != nil && (w.Size() >= o.plan.tableSize || w.Entries() >= o.plan.tableKeys) && !bytes.Equal(w.LastKey(), e.Key) {
		if err := o.finish(bytes.Clone(e.Key)); err != nil {
			return err
		}
	}
	if o.writer == nil {
		if err := o.create(); err != nil {
			return err
		}
	}
	if f == hidden {
		o.hidden += int64(len(e.Key) + len(e.Value))
	} else if e.Kind == base.KindDelete {
		o.deletionSample.add(e.Key)
	}
	return o.writer.Add(e)
}

func (o *output) create() error {
	j := o.job
	o.number = j.NewNumber()
	file, err := j.FS.Create(o.path(o.number))
	if err != nil {
		o.number = 0
		return err
	}
	o.writer = sstable.NewWriter(file, sstable.WriterOptions{
		Compression: j.Compression,
		Filter:      sstable.FilterOptions{BitsPerKey: o.plan.bitsPerKey, Budget: o.plan.budget, Hasher: j.Hasher, Prefix: j.Prefix},
	})
	return nil
}

func (o *output) path(number uint64) string {
	return manifest.Path(o.job.Shelf.Dir, number, manifest.TableExt)
}

// finish completes the table whose share of the key space ends at end.
func (o *output) finish(end []byte) error {
	var spans []base.Fragments
	for _, layer := range o.spans {
		if clipped := layer.Clip(base.Range{Start: o.start, End: end}); len(clipped) > 0 {
			spans = append(spans, clipped)
		}
	}
	if o.writer == nil {
		if len(spans) == 0 {
			return nil
		}
		if err := o.create(); err != nil {
			return err
		}
	}
	props, size, err := o.writer.Finish(spans)
	if o.writer = nil; err != nil {
		return err
	}
	t := o.job.Shelf.NewTable(o.number, size, props)
	t.Reclaimable = int64(stored(t, o.hidden)) + o.deletionSample.estimate(o.plan.older, spans)
	o.tables = append(o.tables, t)
	o.number, o.start, o.deletionSample, o.hidden = 0, end, deletionSample{}, 0
	return nil
}

// abandon removes what was written. A file that stays is removed by the next Open.
func (o *output) abandon() {
	if o.writer != nil {
		_ = o.writer.Abandon()
	}
	if o.number != 0 {
		_ = o.job.FS.Remove(o.path(o.number))
	}
	for _, t := range o.tables {
		_ = o.job.FS.Remove(t.Path())
	}
}
