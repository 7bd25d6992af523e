package manifest

import (
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func TestEstimateCountsLiveKeysWithoutReadingABlock(t *testing.T) {
	f, value := newFixture(t, 1<<20), make([]byte, 10_000)
	deletion := func(key string, seq uint64) base.Entry {
		return base.Entry{Key: []byte(key), Seq: seq, Expiry: base.Never}
	}
	table := f.write([]base.Entry{put("a", 2, value), deletion("a", 1), put("b", 1, value), deletion("c", 2), put("c", 1, value)})
	f.flip(table, 9)
	for _, c := range []struct {
		span         base.Range
		values, keys int64
	}{
		{base.Range{}, 3, 2},
		{base.Range{End: []byte("b")}, 1, 1},
		{base.Range{Start: []byte("b")}, 2, 1},
		{base.Range{Start: []byte("d")}, 0, 0},
	} {
		bytes, keys, err := table.Estimate(c.span)
		if f.must(err); bytes/int64(len(value)) != c.values || keys != c.keys {
			t.Errorf("%q has %d bytes and %d keys", c.span, bytes, keys)
		}
	}
}
