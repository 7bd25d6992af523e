package blob

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

func assorted() (values [][]byte) {
	for _, size := range []int{0, 1, 100, 4096, pieceSize - 1, pieceSize, pieceSize + 1, 3*pieceSize + 5} {
		values = append(values, noise(size), text(size))
	}
	return append(values, slices.Concat(text(pieceSize), noise(3*pieceSize), text(9)), slices.Concat(noise(pieceSize), text(pieceSize)))
}

func wantValues(t *testing.T, path string, refs []Ref, values [][]byte) {
	t.Helper()
	for _, r := range readers(t, path) {
		for i, ref := range refs {
			parsed, ok := ParseRef(ref.Append(nil))
			got, err := r.Read([]byte("before"), ref)
			if !ok || parsed != ref || err != nil || !bytes.Equal(got, append([]byte("before"), values[i]...)) {
				t.Fatalf("%+v is parsed as %+v, and gives %d bytes: %v", ref, parsed, len(got), err)
			}
			must(t, r.Verify(ref))
		}
	}
}

func TestValuesComeBackAfterACopyUnderAnyMethod(t *testing.T) {
	values := assorted()
	for _, from := range methods {
		path, refs := write(t, from, values...)
		wantValues(t, path, refs, values)
		for _, to := range methods {
			r := open(t, path)
			path, w := create(t, to)
			var copies []Ref
			for _, ref := range refs {
				ref, err := w.Copy(r, ref)
				must(t, err)
				copies = append(copies, ref)
			}
			size, err := w.Finish()
			must(t, err)
			if last := copies[len(copies)-1]; size != last.Offset+last.Stored || size != int64(len(content(t, path))) {
				t.Errorf("a file of %d bytes ends with %+v", size, last)
			}
			wantValues(t, path, copies, values)
		}
	}
}

func TestOnlyValuesThatShrinkAreCompressed(t *testing.T) {
	for name, method := range methods {
		_, refs := write(t, method, noise(5000), noise(2*pieceSize), text(5000), text(2*pieceSize))
		for i, ref := range refs {
			if shrinks := i >= 2 && method != sstable.None; shrinks != (ref.Method != sstable.None) || shrinks != (ref.Stored != ref.Size) {
				t.Errorf("%s, value %d: %+v", name, i, ref)
			}
		}
	}
}

func TestTheBytesOfFormat2(t *testing.T) {
	path, refs := write(t, sstable.None, []byte("123456789"))
	if got, want := string(content(t, path)), "winnowBL\x02\x00\x00\x00\x1a\x18\x03u123456789"; got != want {
		t.Errorf("the file is %q", got)
	}
	if got, want := string(refs[0].Append(nil)), "\x07\x10\x09\x09\x00\x83\x92\x06\xe3"; got != want {
		t.Errorf("the reference is %q", got)
	}
}

func forEachShape(b *testing.B, run func(b *testing.B, method sstable.Compression, value []byte)) {
	for _, name := range []string{"none", "s2", "zstd"} {
		for _, size := range []int{4 << 10, 32 << 10, 1 << 20} {
			for i, value := range [][]byte{noise(size), text(size)} {
				b.Run(fmt.Sprintf("%s/%s/%d", name, []string{"noise", "text"}[i], size), func(b *testing.B) {
					b.SetBytes(int64(size))
					b.ReportAllocs()
					run(b, methods[name], value)
				})
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	forEachShape(b, func(b *testing.B, method sstable.Compression, value []byte) {
		path, refs := write(b, method, slices.Repeat([][]byte{value}, 128<<20/len(value))...)
		r := open(b, path)
		var dst []byte
		for i := 0; b.Loop(); i += 7919 {
			var err error
			dst, err = r.Read(dst[:0], refs[i%len(refs)])
			must(b, err)
		}
	})
}

// discard is a file that takes no time.
type discard struct{ vfs.File }

func (discard) WriteAt(b []byte, _ int64) (int, error) { return len(b), nil }
func (discard) StartSync(int64, int64)                 {}

func BenchmarkAdd(b *testing.B) {
	forEachShape(b, func(b *testing.B, method sstable.Compression, value []byte) {
		w := NewWriter(discard{}, 1, method, nil)
		for b.Loop() {
			if _, err := w.Add(value); err != nil {
				b.Fatal(err)
			}
		}
	})
}
