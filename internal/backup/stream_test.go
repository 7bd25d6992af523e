package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
)

// forge returns a stream of the given payloads, with the right checksums.
func forge(version uint32, payloads ...[]byte) []byte {
	w := Writer{out: le.AppendUint32([]byte(magic), version)}
	w.seal(0)
	if version >= base.Format2 {
		w.out = le.AppendUint32(w.out, 0o640)
		w.seal(len(w.out) - 4)
	}
	for _, payload := range append(payloads, nil) {
		for _, part := range [][]byte{le.AppendUint32(nil, uint32(len(payload))), payload} {
			w.out = append(w.out, part...)
			w.seal(len(w.out) - len(part))
		}
	}
	return w.out
}

func encode(ops ...base.Entry) (data []byte) {
	for _, op := range ops {
		data = batch.Append(data, &op)
	}
	return data
}

func put(key string) base.Entry { return batch.Put([]byte(key), []byte("value"), base.Never) }

func readAll(in io.Reader) (ops []base.Entry, err error) {
	r, err := NewReader(in, nil)
	if err != nil {
		return nil, err
	}
	for e := r.SeekGE(nil); e != nil; e = r.Next() {
		ops = append(ops, batch.Put(bytes.Clone(e.Key), bytes.Clone(e.Value), e.Expiry))
	}
	return ops, r.Err()
}

// pieces keeps each write apart.
type pieces [][]byte

func (p *pieces) Write(b []byte) (int, error) {
	*p = append(*p, bytes.Clone(b))
	return len(b), nil
}

func writeAll(t testing.TB, ops []base.Entry) (frames pieces) {
	w := NewWriter(&frames, Origin{Format: base.FormatVersion}, nil)
	for _, op := range ops {
		if _, err := w.Add(&op); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	return frames
}

func TestFramesCannotBeLostRepeatedOrMoved(t *testing.T) {
	var ops []base.Entry
	for i := range 7 {
		ops = append(ops, batch.Put(fmt.Append(nil, i), make([]byte, frameSize/2), int64(i)))
	}
	f := writeAll(t, ops)
	in := bytes.NewReader(append(slices.Concat(f...), "and then"...))
	if got, err := readAll(iotest.HalfReader(in)); err != nil || !bytes.Equal(encode(got...), encode(ops...)) || in.Len() != len("and then") {
		t.Fatalf("read %d entries, and left %d bytes: %v", len(got), in.Len(), err)
	}
	for _, frames := range []pieces{
		{f[0], f[2], f[3], f[4]}, {f[0], f[1], f[2], f[4]}, {f[0], f[1], f[2], f[3]},
		{f[0], f[1], f[1], f[2], f[3], f[4]}, {f[0], f[2], f[1], f[3], f[4]},
	} {
		if _, err := readAll(bytes.NewReader(slices.Concat(frames...))); !errors.Is(err, base.ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOnlyAscendingPutsOfAKnownVersionAreAccepted(t *testing.T) {
	if _, err := readAll(bytes.NewReader(forge(base.FormatVersion + 1))); !errors.Is(err, base.ErrVersion) {
		t.Errorf("a newer version gives %v", err)
	}
	for name, data := range map[string][]byte{
		"descending": encode(put("b"), put("a")),
		"repeated":   encode(put(""), put("")),
		"a deletion": encode(batch.Delete(nil)),
		"unresolved": encode(batch.Put(nil, nil, base.KeepExpiry)),
		"cut":        encode(put("a"))[:5],
	} {
		if _, err := readAll(bytes.NewReader(forge(base.FormatVersion, s2.Encode(nil, data)))); !errors.Is(err, base.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestABackupKeepsItsFormatAndFrom2OnItsMode(t *testing.T) {
	for _, want := range []Origin{{base.Format1, 0}, {base.Format2, 0o640}} {
		var stream bytes.Buffer
		if err := NewWriter(&stream, Origin{want.Format, 0o640}, nil).Finish(); err != nil || !bytes.Equal(stream.Bytes(), forge(uint32(want.Format))) {
			t.Fatalf("format %d is written as %q: %v", want.Format, &stream, err)
		}
		if r, err := NewReader(&stream, nil); err != nil || r.Origin != want {
			t.Errorf("%+v is read as %+v: %v", want, r, err)
		}
	}
}

func TestAStreamThatADecompressorFindsCutIsDamaged(t *testing.T) {
	in := io.MultiReader(bytes.NewReader(forge(base.FormatVersion)[:20]), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := readAll(in); !errors.Is(err, base.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestALengthAllocatesOnlyForBytesThatArrive(t *testing.T) {
	w := NewWriter(nil, Origin{Format: base.FormatVersion}, nil)
	at := len(w.out)
	w.out = le.AppendUint32(w.out, maxFrame)
	w.seal(at)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readAll(bytes.NewReader(w.out))
	if runtime.ReadMemStats(&after); !errors.Is(err, base.ErrCorrupt) || after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("allocated %d bytes, and returned %v", after.TotalAlloc-before.TotalAlloc, err)
	}
}

// FuzzReader takes its input for a stream, a frame's payload and a frame's content. What is
// accepted must survive being written again.
func FuzzReader(f *testing.F) {
	content := encode(put(""), put("a"), batch.Put([]byte("b"), nil, 5))
	f.Add(content)
	f.Add(s2.Encode(nil, content))
	f.Add(forge(base.FormatVersion, s2.Encode(nil, content)))
	f.Fuzz(func(t *testing.T, data []byte) {
		streams := [][]byte{data, forge(base.FormatVersion, s2.Encode(nil, data))}
		if n, err := s2.DecodedLen(data); err != nil || n < 1<<20 || n > maxFrame { // those between only take time
			streams = append(streams, forge(base.FormatVersion, data))
		}
		for _, stream := range streams {
			ops, err := readAll(bytes.NewReader(stream))
			if err != nil && !errors.Is(err, base.ErrCorrupt) && !errors.Is(err, base.ErrVersion) {
				t.Fatal(err)
			}
			again, err := readAll(bytes.NewReader(slices.Concat(writeAll(t, ops)...)))
			if err != nil || !bytes.Equal(encode(again...), encode(ops...)) {
				t.Fatalf("%d entries come back as %d: %v", len(ops), len(again), err)
			}
		}
	})
}
