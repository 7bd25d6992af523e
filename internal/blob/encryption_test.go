package blob

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

func newSecret(t testing.TB) *crypt.Secret {
	key, err := crypt.NewKey(bytes.Repeat([]byte{1}, crypt.KeySize))
	must(t, err)
	return crypt.NewKeyring(key).Blobs()
}

// encrypt returns the bytes of a file that add has given n values.
func encrypt(t testing.TB, secret *crypt.Secret, method sstable.Compression, n int, add func(*Writer, int) (Ref, error)) (data []byte, refs []Ref) {
	path := filepath.Join(t.TempDir(), "blob")
	file, err := vfs.OS.Create(path)
	must(t, err)
	w := NewWriter(file, 7, method, secret)
	for i := range n {
		ref, err := add(w, i)
		must(t, err)
		ref, _ = ParseRef(ref.Append(nil))
		refs = append(refs, ref)
	}
	_, err = w.Finish()
	must(t, err)
	return content(t, path), refs
}

func encryptValues(t testing.TB, secret *crypt.Secret, method sstable.Compression, values ...[]byte) ([]byte, []Ref) {
	return encrypt(t, secret, method, len(values), func(w *Writer, i int) (Ref, error) { return w.Add(values[i]) })
}

func decrypting(t testing.TB, data []byte, secret *crypt.Secret) *Reader {
	path := filepath.Join(t.TempDir(), "blob")
	must(t, os.WriteFile(path, data, 0o600))
	r, err := Open(fileOn(t, vfs.OS, path), NewKey(secret))
	must(t, err)
	return r
}

func TestEncryptedValuesComeBackAfterACopy(t *testing.T) {
	secret, values := newSecret(t), assorted()
	for _, method := range methods {
		data, refs := encryptValues(t, secret, method, values...)
		from := decrypting(t, data, secret)
		data, refs = encrypt(t, secret, method, len(refs), func(w *Writer, i int) (Ref, error) { return w.Copy(from, refs[i]) })
		r := decrypting(t, data, secret)
		must(t, CheckHeader(r.file, secret))
		unused := int64(len(data)) - r.key.Overhead()
		for i, ref := range refs {
			if got, err := r.Read(nil, ref); err != nil || !bytes.Equal(got, values[i]) {
				t.Fatalf("%+v gives %d bytes: %v", ref, len(got), err)
			}
			unused -= ref.Stored
		}
		if unused != 0 || bytes.Contains(data, noise(4096)[:16]) || bytes.Contains(data, []byte("snapshot")) {
			t.Errorf("the file shows its values, or has %d unused bytes", unused)
		}
	}
}

func TestAnEncryptedValueIsReadOnlyFromItsOwnFileAndPlace(t *testing.T) {
	secret := newSecret(t)
	for _, method := range methods {
		data, refs := encryptValues(t, secret, method, text(500), text(500))
		twin, _ := encryptValues(t, secret, method, text(500), text(500))
		plain, plainRefs := encryptValues(t, nil, method, text(500), text(500))
		moved := bytes.Clone(data)
		copy(moved[refs[0].Offset:], data[refs[1].Offset:][:refs[1].Stored])
		for _, r := range []*Reader{
			decrypting(t, twin, secret), decrypting(t, plain, secret), decrypting(t, moved, secret), decrypting(t, data, newSecret(t)), decrypting(t, data, nil),
		} {
			wantCorrupt(t, r, refs[0])
		}
		wantCorrupt(t, decrypting(t, plain, secret), plainRefs[0])
	}
}

// FuzzEncryptedRead changes one byte, which must cost the value that it is in and no other.
func FuzzEncryptedRead(f *testing.F) {
	secret, values := newSecret(f), [][]byte{text(300), noise(100)}
	data, refs := encryptValues(f, secret, sstable.S2, values...)
	for at := 0; at < len(data); at += 7 {
		f.Add(uint16(at), byte(1<<(at%8)))
	}
	f.Fuzz(func(t *testing.T, place uint16, flip byte) {
		changed, at := bytes.Clone(data), int64(place)%int64(len(data))
		changed[at] ^= max(flip, 1)
		r, inValue := decrypting(t, changed, secret), false
		for i, ref := range refs {
			if at >= ref.Offset && at < ref.Offset+ref.Stored {
				wantCorrupt(t, r, ref)
				inValue = true
			} else if got, err := r.Read(nil, ref); err != nil || !bytes.Equal(got, values[i]) {
				t.Fatalf("byte %d has spoilt value %d: %v", at, i, err)
			}
		}
		if err := CheckHeader(r.file, secret); errors.Is(err, base.ErrCorrupt) == inValue {
			t.Fatalf("with byte %d changed the header gives %v", at, err)
		}
	})
}
