package compaction

import (
	"bytes"
	"context"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// samplesPerPart is how many blocks of the inputs are looked up to place each cut.
const samplesPerPart = 16

// WriteParts is Write in ranges of keys, which meet at cuts and are written on up to Threads
// goroutines. Each has a source of its own, and tables of its own.
func (j *Job) WriteParts(ctx context.Context, plan *Plan, readers Readers, cuts [][]byte, source func(part int) Source, spans []base.Span) ([]*manifest.Table, error) {
	return j.writeParts(ctx, plan, readers, cuts, spans, func(part int, _ *versionFilter) Source { return source(part) })
}

func (j *Job) writeParts(ctx context.Context, plan *Plan, readers Readers, cuts [][]byte, tombstones []base.RangeTombstone,
	source func(part int, filter *versionFilter) Source,
) ([]*manifest.Table, error) {
	ends := slices.Concat([][]byte{nil}, cuts, [][]byte{nil})
	outputs := make([]*output, len(cuts)+1)
	err := base.Parallel(j.Threads, len(outputs), func(i int) error {
		filter := newVersionFilter(plan, readers, tombstones)
		outputs[i] = j.newOutput(plan, base.Range{Start: ends[i], End: ends[i+1]}, filter.keptTombstones())
		return outputs[i].fill(ctx, filter, source(i, filter))
	})
	var tables []*manifest.Table
	for _, out := range outputs {
		if err == nil {
			tables = append(tables, out.tables...)
		} else if out != nil {
			out.abandon()
		}
	}
	return tables, err
}

// evenCuts returns the keys that divide runs into about so many parts of equal size. It leaves out a
// table that it cannot read, which the merge will report.
func evenCuts(runs []*manifest.Run, parts int) (cuts [][]byte) {
	if parts < 2 {
		return nil
	}
	var starts [][]byte
	perSample, owed := max(sum(runs, runBytes)/int64(parts*samplesPerPart), 1), int64(0)
	for _, run := range runs {
		for _, t := range run.Tables {
			owed += t.Size
			samples := int(owed / perSample)
			if owed %= perSample; samples == 0 {
				continue
			}
			if r, err := t.Reader(); err == nil {
				blocks, _ := r.Sample(samples)
				for _, block := range blocks {
					starts = append(starts, block.Start)
				}
			}
		}
	}
	slices.SortFunc(starts, bytes.Compare)
	for i := 1; i < parts && len(starts) > 0; i++ {
		if key := starts[i*len(starts)/parts]; len(key) > 0 {
			cuts = append(cuts, key)
		}
	}
	return slices.CompactFunc(cuts, bytes.Equal)
}
