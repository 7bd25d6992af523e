package blob

import (
	"bytes"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
	"github.com/winnow/winnow/sstable"
)

func wantCorrupt(t *testing.T, r *Reader, ref Ref) {
	t.Helper()
	got, err := r.Read([]byte("before"), ref)
	if verified := r.Verify(ref); !errors.Is(err, base.ErrCorrupt) || !errors.Is(verified, base.ErrCorrupt) || string(got) != "before" {
		t.Fatalf("%+v gives %d bytes and %v, and is verified with %v", ref, len(got), err, verified)
	}
}

func TestAFlippedBitCostsOnlyItsValue(t *testing.T) {
	values := [][]byte{text(300), noise(100), text(2*pieceSize + 7), noise(pieceSize + 1), text(200)}
	for _, method := range methods {
		path, refs := write(t, method, values...)
		data := content(t, path)
		for at := 0; at < len(data); at++ {
			if at > 30 {
				at = min(at+at/4, len(data)-1)
			}
			data[at] ^= 1 << (at % 8)
			r := inMemory(t, data, nil)
			data[at] ^= 1 << (at % 8)
			if err := CheckHeader(r.file, nil); errors.Is(err, base.ErrCorrupt) != (at < HeaderSize) {
				t.Fatalf("with byte %d flipped the header gives %v", at, err)
			}
			for i, ref := range refs {
				if hit := int64(at) >= ref.Offset && int64(at) < ref.Offset+ref.Stored; hit {
					wantCorrupt(t, r, ref)
				} else if ref.Size < pieceSize {
					if got, err := r.Read(nil, ref); err != nil || !bytes.Equal(got, values[i]) {
						t.Fatalf("byte %d has spoilt value %d: %v", at, i, err)
					}
				}
			}
		}
	}
}

func TestAWrongReferenceNeverGivesData(t *testing.T) {
	for _, method := range methods {
		value, other := text(5000), bytes.ToUpper(text(5000))
		path, refs := write(t, method, value, other)
		swapped, _ := write(t, method, other, value)
		for _, r := range readers(t, swapped) {
			wantCorrupt(t, r, refs[0])
		}
		for _, change := range []func(*Ref){
			func(r *Ref) { r.Offset++ },
			func(r *Ref) { r.Offset = refs[1].Offset },
			func(r *Ref) { r.Offset = 1 << 50 },
			func(r *Ref) { r.Stored++ },
			func(r *Ref) { r.Stored-- },
			func(r *Ref) { r.Size++ },
			func(r *Ref) { r.Size-- },
			func(r *Ref) { r.Size = 0 },
			func(r *Ref) { r.Method = (r.Method + 1) % 3 },
			func(r *Ref) { r.Sum++ },
		} {
			ref := refs[0]
			change(&ref)
			for _, r := range readers(t, path) {
				wantCorrupt(t, r, ref)
			}
		}
	}
}

func TestAFileIsCutUnderAMapping(t *testing.T) {
	path, refs := write(t, sstable.S2, noise(5000), noise(100_000))
	r := open(t, path)
	_, err := r.Read(nil, refs[1])
	must(t, err)
	if err := os.Truncate(path, 6000); err != nil {
		t.Skip("this system does not let a mapped file be cut:", err)
	}
	wantCorrupt(t, r, refs[1])
	_, err = r.Read(nil, refs[0])
	must(t, err)
}

func TestANewerFormatGivesErrVersion(t *testing.T) {
	path, _ := write(t, sstable.None)
	must(t, os.WriteFile(path, appendHeader(nil, base.FormatVersion+1), 0o600))
	if _, err := Open(fileOn(t, vfs.OS, path), nil); !errors.Is(err, base.ErrVersion) {
		t.Errorf("got %v", err)
	}
}

func TestAFailedCopyLeavesTheWriterUsable(t *testing.T) {
	path, refs := write(t, sstable.None, text(5*pieceSize), text(100))
	r := inMemory(t, content(t, path), func(op faultfs.Op) error {
		if op.Kind == faultfs.OpRead && op.Off > pieceSize && op.Len > 100 {
			return syscall.EIO
		}
		return nil
	})
	path, w := create(t, sstable.S2)
	if _, err := w.Copy(r, refs[0]); !errors.Is(err, syscall.EIO) || w.Err() != nil {
		t.Fatalf("got %v, and the writer has %v", err, w.Err())
	}
	ref, err := w.Copy(r, refs[1])
	must(t, err)
	_, err = w.Finish()
	must(t, err)
	wantValues(t, path, []Ref{ref}, [][]byte{text(100)})
}

func TestAFailedWriteOrSyncIsNeverForgotten(t *testing.T) {
	for failAt := range 4 { // three writes and a sync
		fsys := faultfs.Inject(vfs.NewMem(), nil)
		file, err := fsys.Create("blob")
		must(t, err)
		seen := 0
		fsys.SetHook(func(op faultfs.Op) error {
			if seen++; seen-1 == failAt {
				return syscall.EIO
			}
			return nil
		})
		w := NewWriter(file, 1, sstable.None, nil)
		_, _ = w.Add(noise(2 * writeSize))
		_, _ = w.Add(noise(10))
		if _, err := w.Finish(); !errors.Is(err, syscall.EIO) {
			t.Errorf("after operation %d failed, Finish returns %v", failAt, err)
		}
	}
}

// FuzzRead takes any bytes for a reference and a file. It mends the checksum, so that they reach the decoders.
func FuzzRead(f *testing.F) {
	for _, method := range methods {
		path, refs := write(f, method, text(500))
		f.Add(refs[0].Append(nil), content(f, path)[HeaderSize:])
	}
	f.Fuzz(func(t *testing.T, encoded, stored []byte) {
		ref, ok := ParseRef(encoded)
		if !ok || ref.Size > 4*pieceSize { // larger ones only take time
			return
		}
		data := append(appendHeader(nil, base.Format2), stored...)
		if end := ref.Offset + ref.Stored; end <= int64(len(data)) {
			ref.Sum = base.Checksum(0, data[ref.Offset:end])
		}
		r := inMemory(t, data, nil)
		got, err := r.Read(nil, ref)
		verified := r.Verify(ref)
		if err == nil && int64(len(got)) != ref.Size || err != nil && !errors.Is(err, base.ErrCorrupt) || (err == nil) != (verified == nil) {
			t.Fatalf("%+v gives %d bytes and %v, and is verified with %v", ref, len(got), err, verified)
		}
	})
}
