package compaction

import (
	"bytes"
	"context"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// output cuts a stream of entries into tables. All versions of a key go in one table,
// and each table gets the part of every range tombstone that lies before the next.
type output struct {
	job        *Job
	plan       *Plan
	span       base.Range // its part of the job
	tombstones []base.Fragments
	cuts       [][]byte // the keys ahead at which a table must end, in order
	tables     []*manifest.Table
	blobs      blobOutput

	writer      *sstable.Writer // nil between tables
	number      uint64
	start       []byte // where the last table's share of the key space ended
	deletions   deletionSample
	hidden      int64 // raw bytes kept only for snapshots
	hiddenBlobs int64 // stored bytes of blobs, likewise
}

func (j *Job) newOutput(plan *Plan, span base.Range, tombstones []base.Fragments) *output {
	outside := func(key []byte) bool { return !span.Contains(key) || bytes.Equal(key, span.Start) && len(key) > 0 }
	return &output{
		job: j, plan: plan, span: span, start: span.Start, tombstones: tombstones,
		cuts:  slices.DeleteFunc(cutsFor(plan, tombstones), outside),
		blobs: blobOutput{job: j, plan: plan, inputs: slices.Concat(plan.Blobs, blobsOf(plan.Inputs))},
	}
}

func (o *output) fill(ctx context.Context, filter *versionFilter, source Source) error {
	var kept base.Entry
	add, end := o.plan.folding(filter, o.blobs.inputs, o.add)
	unchecked := 0
	for e := source.SeekGE(o.span.Start); e != nil && base.Below(e.Key, o.span.End); e = source.Next() {
		if unchecked += len(e.Key) + len(e.Value) + 16; int64(unchecked)+o.blobs.moved >= cancelEvery {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			unchecked, o.blobs.moved = 0, 0
		}
		if err := filter.pass(e, &kept, add); err != nil {
			return err
		}
	}
	if err := source.Err(); err != nil {
		return err
	}
	if err := end(); err != nil {
		return err
	}
	for len(o.cuts) > 0 {
		if err := o.passCut(); err != nil {
			return err
		}
	}
	return o.finish(o.span.End)
}

// cutsFor returns the keys at which tables must end: where a spared table starts, and after each
// table's share of the range tombstones.
func cutsFor(plan *Plan, tombstones []base.Fragments) (cuts [][]byte) {
	var starts [][]byte
	for _, layer := range tombstones {
		for _, t := range layer {
			starts = append(starts, t.Start)
		}
	}
	slices.SortFunc(starts, bytes.Compare)
	starts = slices.CompactFunc(starts, bytes.Equal)
	for i := plan.tombstones; i < len(starts); i += plan.tombstones {
		cuts = append(cuts, starts[i])
	}
	for _, t := range plan.spared {
		if len(t.Bounds.Start) > 0 { // or else nothing lies before it
			cuts = append(cuts, t.Bounds.Start)
		}
	}
	slices.SortFunc(cuts, bytes.Compare)
	return slices.CompactFunc(cuts, bytes.Equal)
}

// passCut ends the table that lies before the next cut.
func (o *output) passCut() error {
	end := o.cuts[0]
	o.cuts = o.cuts[1:]
	return o.finish(end)
}

func (o *output) add(e *base.Entry, d decision) error {
	for len(o.cuts) > 0 && bytes.Compare(e.Key, o.cuts[0]) >= 0 {
		if err := o.passCut(); err != nil {
			return err
		}
	}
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
	if o.blobs.takes(e) {
		return o.addBlob(e, d)
	}
	if d == hidden {
		o.hidden += int64(len(e.Key) + len(e.Value))
	} else if e.Kind == base.KindDelete {
		o.deletions.add(e.Key)
	}
	return o.writer.Add(e)
}

func (o *output) addBlob(e *base.Entry, d decision) error {
	e, size, err := o.blobs.add(e)
	if err != nil {
		return err
	}
	if d == hidden {
		o.hiddenBlobs += size
	}
	return o.writer.AddBlob(e, size)
}

func (o *output) create() error {
	j := o.job
	number := j.NewNumber()
	file, err := j.FS.Create(o.path(number))
	if err != nil {
		return err
	}
	o.number = number
	filter := o.plan.filter
	filter.Hasher, filter.Prefix = j.Hasher, j.Prefix
	o.writer = sstable.NewWriter(file, sstable.WriterOptions{
		Format: j.Format, Compression: j.Compression, Filter: filter, Secret: j.Shelf.Options.Secret, WriteSize: o.plan.writeSize,
	})
	o.writer.HintPrefixes(o.plan.olderPrefixRules)
	if k := o.plan.keyspace; k != nil && k.Record() != nil {
		o.writer.SetKeyspace(k.ID, k.Record())
	}
	return nil
}

func (o *output) path(number uint64) string {
	return manifest.Path(o.job.Shelf.Dir, number, manifest.TableExt)
}

// finish completes the table whose share of the key space ends at end.
func (o *output) finish(end []byte) error {
	var tombstones []base.Fragments
	for _, layer := range o.tombstones {
		if clipped := layer.Clip(base.Range{Start: o.start, End: end}); len(clipped) > 0 {
			tombstones = append(tombstones, clipped)
		}
	}
	if o.writer == nil {
		if len(tombstones) == 0 {
			return nil
		}
		if err := o.create(); err != nil {
			return err
		}
	}
	blobs, written, err := o.blobs.finishTable()
	if err != nil {
		return err
	}
	o.writer.SetBlobFiles(blobs.Encode())
	props, size, err := o.writer.Finish(tombstones)
	o.writer = nil
	if err != nil {
		return err
	}
	t := o.job.Shelf.NewTable(o.number, size, props)
	t.Blobs, t.Written = blobs, written
	t.Reclaimable = int64(stored(t, o.hidden)) + o.hiddenBlobs + o.deletions.estimate(o.plan.older, tombstones)
	o.tables = append(o.tables, t)
	o.start = end
	o.number = 0
	o.hidden, o.hiddenBlobs = 0, 0
	o.deletions = deletionSample{}
	return nil
}

// abandon removes what was written. A file that stays is removed by the next Open.
func (o *output) abandon() {
	o.blobs.abandon()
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
