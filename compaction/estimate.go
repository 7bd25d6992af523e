package compaction

import (
	"bytes"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

const maxSamples = 64

// A deletionSample estimates how many bytes a table's deletions hide in older tables. It looks
// some of them up, because one deletion may hide a byte or a hundred megabytes.
// A table that cannot be read counts as nothing: its error will come from a real read.
type deletionSample struct {
	keys      [][]byte // one deletion in every 1<<doublings
	doublings int
	deletions int64
}

func (d *deletionSample) add(key []byte) {
	if d.deletions++; (d.deletions-1)&(1<<d.doublings-1) != 0 {
		return
	}
	if len(d.keys) == maxSamples {
		for i := range maxSamples / 2 {
			d.keys[i] = d.keys[2*i]
		}
		d.keys, d.doublings = d.keys[:maxSamples/2], d.doublings+1
	}
	d.keys = append(d.keys, bytes.Clone(key))
}

func (d *deletionSample) estimate(older []*manifest.Run, spans []base.Fragments) int64 {
	var total float64
	var it sstable.Iterator
	for _, run := range older {
		for _, key := range d.keys {
			total += storedSize(&it, run.Find(key), key) * float64(d.deletions) / float64(len(d.keys))
		}
		for _, layer := range spans {
			step := len(layer)/maxSamples + 1
			for i := 0; i < len(layer); i += step {
				total += float64(bytesIn(run, layer[i].Range)) * float64(min(step, len(layer)-i))
			}
		}
	}
	return int64(min(total, float64(sum(older, runWeight))))
}

func storedSize(it *sstable.Iterator, t *manifest.Table, key []byte) float64 {
	if t == nil {
		return 0
	}
	r, err := t.Reader()
	if err != nil {
		return 0
	}
	it.Init(r, base.MaxSeq)
	if e := it.SeekGE(key); e != nil && bytes.Equal(e.Key, key) {
		return stored(t, int64(len(e.Key)+len(e.Value))) + float64(blobBytes(e))
	}
	return 0
}

// stored scales raw bytes of keys and values to what they take in t.
func stored(t *manifest.Table, raw int64) float64 {
	return float64(raw) * float64(t.Size) / float64(max(t.RawBytes, 1))
}

func bytesIn(run *manifest.Run, span base.Range) (total int64) {
	for _, t := range run.Overlapping(span) {
		if span.Covers(t.Bounds) {
			total += t.Weight()
		} else if r, err := t.Reader(); err == nil {
			if n, err := r.BytesIn(span); err == nil {
				total += max(n, 0)
			}
		}
	}
	return total
}
