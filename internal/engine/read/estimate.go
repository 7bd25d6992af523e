package read

import "github.com/winnow/winnow/internal/base"

// Estimate returns about how many bytes and keys lie in span. It reads no data block, and a sample
// of each memtable.
func (r *Reader) Estimate(keyspace uint32, span base.Range) (bytes, keys int64, err error) {
	ref, err := r.parts.Tree.Acquire(nil)
	if err != nil {
		return 0, 0, err
	}
	defer r.parts.Tree.Release(ref)
	k, err := ref.View.Keyspace(keyspace)
	if err != nil || span.Empty() {
		return 0, 0, err
	}
	for _, m := range ref.View.Mems {
		if t := m.In(keyspace); t != nil {
			b, k := t.Estimate(span, ref.Seq)
			bytes += b
			keys += k
		}
	}
	for _, run := range k.Version.Runs {
		for _, t := range run.Overlapping(span) {
			b, k, err := t.Estimate(span)
			if err != nil {
				return 0, 0, err
			}
			bytes += b
			keys += k
		}
	}
	return bytes, keys, nil
}
