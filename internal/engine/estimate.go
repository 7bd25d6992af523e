package engine

import "github.com/winnow/winnow/internal/base"

// Estimate returns about how many bytes and keys lie in span. It reads at most two index
// pages in each run, and a sample of each memtable.
func (e *Engine) Estimate(span base.Range) (bytes, keys int64, err error) {
	h, err := e.tree.hold(nil)
	if err != nil {
		return 0, 0, err
	}
	defer e.tree.release(h)
	if span.Empty() {
		return 0, 0, nil
	}
	for _, m := range h.view.mems {
		b, k := m.Estimate(span, h.seq)
		bytes, keys = bytes+b, keys+k
	}
	for _, run := range h.view.version.Runs {
		for _, t := range run.Overlapping(span) {
			share, err := t.Share(span)
			if err != nil {
				return 0, 0, err
			}
			bytes += int64(share * float64(t.Size))
			keys += int64(share * float64(max(t.Entries-t.Deletions-t.OldVersions, 0)))
		}
	}
	return bytes, keys, nil
}
