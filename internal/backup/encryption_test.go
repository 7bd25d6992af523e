package backup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/crypt"
)

func keyOf(b byte) *crypt.Key {
	key, _ := crypt.NewKey(bytes.Repeat([]byte{b}, crypt.KeySize))
	return key
}

// The parts of a stream, each of which has a checksum after it: three of the header, and two for each frame.
const headerParts = 3

// encryptedParts returns the parts of a stream with three full frames and the end.
func encryptedParts(t testing.TB) (parts [][]byte) {
	var stream bytes.Buffer
	w := NewWriter(&stream, Origin{Format: base.Format2}, keyOf(1))
	for i := range 3 {
		if _, err := w.Add(new(batch.Put(fmt.Append(nil, "the key ", i), make([]byte, frameSize), base.Never))); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil || bytes.Contains(stream.Bytes(), []byte("the key")) {
		t.Fatalf("wrote %q: %v", &stream, err)
	}
	take := func(n int) []byte {
		parts = append(parts, stream.Next(n + 4)[:n:n])
		return parts[len(parts)-1]
	}
	for _, n := range [headerParts]int{12, 4, crypt.SeedSize + crypt.TagSize} {
		take(n)
	}
	for stream.Len() > 0 {
		take(int(le.Uint32(take(4))))
	}
	return parts
}

// mended returns a stream of parts, with the right checksums.
func mended(parts ...[][]byte) *bytes.Reader {
	var w Writer
	for _, part := range slices.Concat(parts...) {
		w.out = append(w.out, part...)
		w.seal(len(w.out) - len(part))
	}
	return bytes.NewReader(w.out)
}

func TestAnEncryptedStreamNeedsItsKey(t *testing.T) {
	parts := encryptedParts(t)
	if keys, err := Check(t.Context(), mended(parts), keyOf(1)); keys != 3 || err != nil {
		t.Errorf("got %d keys and %v", keys, err)
	}
	_, wrong := NewReader(mended(parts), keyOf(2))
	_, missing := NewReader(mended(parts), nil)
	_, needless := NewReader(bytes.NewReader(forge(base.Format2)), keyOf(1))
	for _, err := range []error{wrong, missing, needless} {
		if !errors.Is(err, crypt.ErrKey) {
			t.Errorf("got %v", err)
		}
	}
}

func TestEncryptedFramesCannotBeLostOrMovedBehindTheirChecksums(t *testing.T) {
	parts, other := encryptedParts(t), encryptedParts(t)
	head, plainEnd := parts[:headerParts], [][]byte{make([]byte, 4), nil}
	f := slices.Collect(slices.Chunk(parts[headerParts:], 2))
	for i, stream := range []*bytes.Reader{
		mended(head, f[0], f[1], f[3]), mended(head, f[1], f[2], f[3]), mended(head, f[0], plainEnd), mended(head, f[0], f[1], f[2]),
		mended(head, f[0], f[0], f[2], f[3]), mended(head, other[headerParts:]),
	} {
		if _, err := Check(t.Context(), stream, keyOf(1)); !errors.Is(err, base.ErrCorrupt) {
			t.Errorf("stream %d gives %v", i, err)
		}
	}
}

// FuzzEncryptedReader changes a byte behind its checksum.
func FuzzEncryptedReader(f *testing.F) {
	parts := encryptedParts(f)
	for i := range parts {
		f.Add(uint8(i), uint8(9), byte(1))
	}
	f.Fuzz(func(t *testing.T, part, at uint8, flip byte) {
		changed, i := slices.Clone(parts), int(part)%len(parts)
		changed[i] = bytes.Clone(parts[i])
		changed[i][int(at)%len(changed[i])] ^= max(flip, 1)
		_, err := Check(t.Context(), mended(changed), keyOf(1))
		if !errors.Is(err, base.ErrCorrupt) && (i >= headerParts || !errors.Is(err, crypt.ErrKey) && !errors.Is(err, base.ErrVersion)) {
			t.Fatalf("got %v", err)
		}
	})
}
