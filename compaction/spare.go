package compaction

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

// spareUntouched returns the inputs that a merge has to read. The plan was made from bounds, and
// a run with keys at both ends of the store overlaps every table between. Those in which it has
// nothing stay as they are, and are noted in p.spared.
func (p *Plan) spareUntouched() ([]*manifest.Run, error) {
	last := len(p.Inputs) - 1
	if last < 1 || p.Output.Level == 0 || p.Inputs[last].Place != p.Output {
		return p.Inputs, nil
	}
	upper, lower := p.Inputs[:last], p.Inputs[last]
	tombstones, err := rangeTombstones(upper)
	if err != nil {
		return nil, err
	}
	deleted := base.Flatten(tombstones)
	var touched []*manifest.Table
	var it manifest.RunIterator
	defer it.Release()
	for _, t := range lower.Tables {
		hasEntry := func(run *manifest.Run) bool {
			it.Init(run, base.Range{}, base.MaxSeq)
			e := it.SeekGE(t.Bounds.Start)
			return e != nil && base.Below(e.Key, t.Bounds.End) || it.Err() != nil // the merge will meet an error again
		}
		if isSmall(t.Size, p.tableSize) || deleted.Overlaps(t.Bounds) || slices.ContainsFunc(upper, hasEntry) {
			touched = append(touched, t)
		} else {
			p.spared = append(p.spared, t)
		}
	}
	if len(touched) == 0 {
		return upper, nil
	}
	return append(slices.Clip(upper), part(lower, touched...)), nil
}
