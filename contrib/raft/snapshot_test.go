package winnowraft

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow"
)

// A sink holds a snapshot, and calls onWrite before it takes each part.
type sink struct {
	data    []byte
	onWrite func() error
	end     string
}

func (s *sink) ID() string    { return "" }
func (s *sink) Close() error  { s.end += "closed"; return nil }
func (s *sink) Cancel() error { s.end += "cancelled"; return nil }

func (s *sink) Write(p []byte) (int, error) {
	if s.onWrite != nil {
		if err := s.onWrite(); err != nil {
			return 0, err
		}
	}
	s.data = append(s.data, p...)
	return len(p), nil
}

func persist(t *testing.T, f *FSM, s *sink) error {
	t.Helper()
	snap, err := f.Snapshot()
	must(t, err)
	defer snap.Release()
	return snap.Persist(s)
}

func restore(f *FSM, data []byte) error { return f.Restore(io.NopCloser(bytes.NewReader(data))) }

func TestASnapshotIsOneMomentWhileWritesGoOn(t *testing.T) {
	from, to := newFSM(t, memDB(t, new(clock))), newFSM(t, memDB(t, new(clock)))
	for i := range 300 {
		write(t, from, putBatch(fmt.Sprint(i), strings.Repeat("v", 10<<10), expiresAt(int64(100+i))))
	}
	write(t, from, putBatch("", ""))
	want := lines(t, from.Scan(winnow.Range{}))

	s := &sink{onWrite: func() error {
		var b winnow.Batch
		b.DeleteRange(winnow.Range{})
		b.Put([]byte("later"), nil)
		write(t, from, &b)
		return nil
	}}
	must(t, persist(t, from, s))
	if parts := from.Applied() - 301; parts < 3 || s.end != "closed" || from.db.Stats().OpenSnapshots != 0 {
		t.Fatalf("the snapshot came in %d parts and was %s, with %d left open", parts, s.end, from.db.Stats().OpenSnapshots)
	}

	must(t, applyAt(to, 1000, commandFor(t, to, putBatch("old", "1"))))
	must(t, restore(to, s.data))
	wantState(t, to, 301, want...)
	wantState(t, newFSM(t, to.db), 301, want...)
}

func TestAFailedSnapshotIsCancelled(t *testing.T) {
	failure := errors.New("disk full")
	s := &sink{onWrite: func() error { return failure }}
	if wantError(t, persist(t, newFSM(t, memDB(t, new(clock))), s), failure); s.end != "cancelled" {
		t.Fatalf("the sink was %q", s.end)
	}
}

func smallSnapshot(t *testing.T) []byte {
	from := newFSM(t, memDB(t, new(clock)))
	s := new(sink)
	write(t, from, putBatch("a", "1"))
	write(t, from, putBatch("b", "2", expiresAt(9)))
	must(t, persist(t, from, s))
	return s.data
}

func compressed(t *testing.T, content []byte) []byte {
	var b bytes.Buffer
	w := s2.NewWriter(&b, s2.WriterConcurrency(1), s2.WriterBlockSize(4<<10))
	_, err := w.Write(content)
	must(t, errors.Join(err, w.Close()))
	return b.Bytes()
}

func TestABadSnapshotLeavesTheOldState(t *testing.T) {
	good := smallSnapshot(t)
	f := newFSM(t, memDB(t, new(clock)))
	write(t, f, putBatch("old", "1"))
	refused := func(source io.Reader, want error) {
		t.Helper()
		wantError(t, f.Restore(io.NopCloser(source)), want)
		wantState(t, f, 1, "old=1")
	}
	failure := errors.New("read failed")
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 0x04
		refused(bytes.NewReader(flipped), winnow.ErrCorrupt)
		refused(bytes.NewReader(good[:i]), winnow.ErrCorrupt)
		refused(io.MultiReader(bytes.NewReader(good[:i]), iotest.ErrReader(failure)), failure)
	}

	// What follows has good checksums, as when whole blocks are lost.
	content, err := io.ReadAll(s2.NewReader(bytes.NewReader(good)))
	must(t, err)
	for i := range content {
		refused(bytes.NewReader(compressed(t, content[:i])), winnow.ErrCorrupt)
	}
	first := len(snapshotHeader) + 1
	withoutFirst := slices.Delete(slices.Clone(content), first, first+1+int(content[first]))
	refused(bytes.NewReader(compressed(t, withoutFirst)), winnow.ErrCorrupt)
	content[len(snapshotHeader)-1]++
	refused(bytes.NewReader(compressed(t, content)), winnow.ErrVersion)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestReadsSeeTheOldStateUntilARestoreEnds(t *testing.T) {
	f := newFSM(t, memDB(t, new(clock)))
	source := iotest.OneByteReader(bytes.NewReader(smallSnapshot(t)))
	write(t, f, putBatch("old", "1"))
	must(t, f.Restore(io.NopCloser(readerFunc(func(p []byte) (int, error) {
		wantState(t, f, 1, "old=1")
		return source.Read(p)
	}))))
	wantState(t, f, 2, "a=1", "b=2@9")
}

func TestARestoreEndsAHalt(t *testing.T) {
	f := newFSM(t, memDB(t, new(clock)))
	wantError(t, applyAt(f, 1, []byte("WnC\x02")), winnow.ErrVersion)
	must(t, restore(f, smallSnapshot(t)))
	wantState(t, f, 2, "a=1", "b=2@9")
}
