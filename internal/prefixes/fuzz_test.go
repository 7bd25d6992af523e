package prefixes

import (
	"bytes"
	"testing"

	"github.com/winnow/winnow/internal/base"
)

// FuzzRegions checks that whatever regions decode, they give only prefixes that all of a range has.
func FuzzRegions(f *testing.F) {
	var sample base.Encoder
	(&Regions{base.NewFences([][]byte{[]byte("m")}), [][]base.PrefixRule{{{Count: 2}, everyLevel('/')}, {{Count: 1, Separator: ':', Delimited: true}}}}).Encode(&sample)
	f.Add([]byte(sample), []byte("a/b/"), []byte("a/b0"))
	f.Add([]byte(sample), []byte("user:7"), []byte("user:8"))
	f.Fuzz(func(t *testing.T, data, start, end []byte) {
		d := base.Decoder{Rest: data}
		regions := Decode(&d)
		if d.Failed || bytes.Compare(start, end) >= 0 {
			return
		}
		for prefix := range regions.All(base.Range{Start: start, End: end}) {
			last := append(bytes.Clone(prefix), bytes.Repeat([]byte{0xFF}, len(end)+1)...)
			if !bytes.HasPrefix(start, prefix) || len(regions.At(start)) == 0 || bytes.Compare(end, last) > 0 && !bytes.Equal(end, successor(prefix)) {
				t.Fatalf("%q is given as a prefix of all from %q to %q", prefix, start, end)
			}
		}
	})
}

// successor returns the least key that is above all with the prefix, which is not all 0xFF.
func successor(prefix []byte) []byte {
	next := bytes.Clone(prefix)
	for next[len(next)-1] == 0xFF {
		next = next[:len(next)-1]
	}
	next[len(next)-1]++
	return next
}
