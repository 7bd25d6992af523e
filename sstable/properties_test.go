package sstable

import (
	"testing"

	"github.com/winnow/winnow/internal/base"
)

func TestPropertiesEqualThoseThatAnOlderReleaseKeeps(t *testing.T) {
	p := open(t, write(t, WriterOptions{}, []base.Entry{put("a", 1, noise(70)), put("b", 1, nil)}), ReaderOptions{}).Properties()
	var e base.Encoder
	e.Range(p.Bounds)
	e.Uint(requiredNumbers)
	numbers := p.numbers()
	for _, n := range numbers[:requiredNumbers] {
		e.Int(*n)
	}
	var kept Properties
	kept.Decode(&base.Decoder{Rest: e})
	if p.LargestEntry != 71 || kept.LargestEntry != 0 || !p.Equal(kept) || !kept.Equal(p) {
		t.Errorf("%+v is kept as %+v", p, kept)
	}
	for i := range numbers[:format1Numbers+1] {
		other := p
		if *other.numbers()[i] += 1; p.Equal(other) {
			t.Errorf("a difference in value %d goes unnoticed", i)
		}
	}
}
