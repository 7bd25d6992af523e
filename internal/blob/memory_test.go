//go:build !race

// The race detector has pools drop what they are given.

package blob

import (
	"bytes"
	"runtime"
	"testing"
)

func TestALargeValueTakesNoMemoryOfItsSize(t *testing.T) {
	const size = 64 * pieceSize
	dst := make([]byte, 0, size)
	for name, method := range methods {
		value := text(size)
		wantLittle := func(what string, do func() error) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			must(t, do())
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size/2 {
				t.Errorf("%s: %s allocated %d bytes", name, what, after.TotalAlloc-before.TotalAlloc)
			}
		}
		var path string
		var refs []Ref
		wantLittle("Add", func() error { path, refs = write(t, method, value); return nil })
		for _, r := range readers(t, path) {
			wantLittle("Read", func() error {
				got, err := r.Read(dst, refs[0])
				if !bytes.Equal(got, value) || &got[0] != &dst[:1][0] {
					t.Errorf("%s: the buffer does not hold the value", name)
				}
				return err
			})
		}
		_, w := create(t, method)
		wantLittle("Copy", func() error { _, err := w.Copy(open(t, path), refs[0]); return err })
		must(t, w.Abandon())
	}
}
