package wal

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// A sample is a log, and what was appended to it.
type sample struct {
	data    []byte
	records [][]byte
	ends    []int64
	synced  int64 // what the last marker vouches for
}

// newSample writes records of the given sizes, and syncs at each 0.
func newSample(t testing.TB, fsys vfs.FS, opts Options, sizes ...int) (s sample) {
	w, err := Create(fsys, "log", opts)
	must(t, err)
	random := rand.NewChaCha8([32]byte{})
	for _, size := range sizes {
		if size == 0 {
			s.synced, _ = w.Size()
			must(t, w.Sync())
			continue
		}
		record := make([]byte, size)
		_, _ = random.Read(record)
		head := size % 3 // every third size has none
		end, err := w.AppendParts(record[:head], record[head:])
		must(t, err)
		s.records, s.ends = append(s.records, record), append(s.ends, end)
	}
	used, _ := w.Size()
	must(t, w.Close())
	file, err := fsys.Open("log")
	must(t, err)
	s.data = make([]byte, max(used, opts.FixedSize))
	_, err = file.ReadAt(s.data, 0)
	must(t, errors.Join(err, file.Close()))
	return s
}

// before returns the records that end at or below offset.
func (s sample) before(offset int64) [][]byte {
	n, _ := slices.BinarySearch(s.ends, offset+1)
	return s.records[:n]
}

func newReader(t testing.TB, data []byte) (*Reader, error) {
	file, err := vfs.NewMem().Create("log")
	must(t, err)
	_, err = file.WriteAt(data, 0)
	must(t, err)
	return NewReader(file, "log")
}

// readAll returns the records up to the end or, unless it may skip, the first damage.
func readAll(t testing.TB, data []byte, skip bool) (records [][]byte, err error) {
	r, err := newReader(t, data)
	for err == nil {
		var record []byte
		if record, err = r.Next(); err == nil {
			records = append(records, bytes.Clone(record))
		} else if skip && errors.Is(err, base.ErrCorrupt) {
			err = r.Skip()
		}
	}
	return records, err
}

func wantLog(t *testing.T, data []byte, skip bool, want [][]byte, end error) {
	t.Helper()
	got, err := readAll(t, data, skip)
	if !errors.Is(err, end) || !slices.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("read %d records and then %v, want %d and then %v", len(got), err, len(want), end)
	}
}

func flip(data []byte, at int64, bit int) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1 << bit
	return data
}

func TestEveryWayOfWritingGivesTheSameRecords(t *testing.T) {
	sizes := []int{1, 127, 128, 0, longRecord - 1, longRecord, 5, 0, readChunk + 1, minStep, 9, 9, 0}
	for _, disk := range []faultfs.Options{{}, {Reserve: true}, {MapWritable: true}} {
		for _, opts := range []Options{{}, {Buffered: true}, {FixedSize: 2 << 20}} {
			s := newSample(t, faultfs.NewDisk(disk), opts, sizes...)
			wantLog(t, s.data, false, s.records, io.EOF)
		}
	}
}

func TestACutOrZeroedTailLeavesWholeRecords(t *testing.T) {
	s := newSample(t, vfs.NewMem(), Options{}, 3, 130, 0, 20, 0, 1, 40)
	for at := range int64(len(s.data)) + 1 {
		wantLog(t, s.data[:at], false, s.before(at), io.EOF)
		if at == 0 || at >= headerSize {
			wantLog(t, slices.Concat(s.data[:at], make([]byte, 600)), false, s.before(at), io.EOF)
		}
	}
}

func TestAFlippedBitIsDamageIfSyncedAndElseATornTail(t *testing.T) {
	s := newSample(t, vfs.NewMem(), Options{}, 3, 130, 0, 20, 0, 1, 40)
	for at := range int64(len(s.data)) {
		end := io.EOF
		if at < s.synced {
			end = base.ErrCorrupt
		}
		for bit := range 8 {
			wantLog(t, flip(s.data, at, bit), false, s.before(at), end)
		}
	}
}

func TestAMarkerIsFoundWhereverAChunkEnds(t *testing.T) {
	for size := readChunk - 2*markerSize - 10; size < readChunk; size++ {
		s := newSample(t, vfs.NewMem(), Options{}, size, 0)
		wantLog(t, flip(s.data, headerSize, 0), false, nil, base.ErrCorrupt)
	}
}

func TestSkipLosesOnlyTheDamagedRecord(t *testing.T) {
	s := newSample(t, vfs.NewMem(), Options{}, 3, 130, 20, 1, 40, 0)
	for at := int64(headerSize); at < s.synced; at++ {
		hit := len(s.before(at))
		for bit := range 8 {
			wantLog(t, flip(s.data, at, bit), true, slices.Delete(slices.Clone(s.records), hit, hit+1), io.EOF)
		}
	}
	s = newSample(t, vfs.NewMem(), Options{}, 50, 2*longRecord, 0, 2*longRecord, 0)
	wantLog(t, flip(s.data, s.ends[0]-1, 0), true, s.records[1:], io.EOF)
	wantLog(t, flip(s.data, s.ends[1], 0), true, s.records, io.EOF) // a marker
}

func TestRecordsInsideAPayloadAreNotTakenForRecords(t *testing.T) {
	inner, fsys := newSample(t, vfs.NewMem(), Options{}, 10, 0, 10, 0), vfs.NewMem()
	w, err := Create(fsys, "log", Options{})
	must(t, err)
	end, err := w.Append(inner.data)
	must(t, errors.Join(err, w.Close()))
	file, err := fsys.Open("log")
	must(t, err)
	data := make([]byte, end)
	_, err = file.ReadAt(data, 0)
	must(t, err)
	r, err := newReader(t, flip(data, headerSize, 0))
	must(t, err)
	if _, err := r.Next(); !errors.Is(err, io.EOF) || r.Synced() || !errors.Is(r.Skip(), io.EOF) {
		t.Errorf("a payload's markers or records were believed: %v", err)
	}
}

func TestADamagedLengthAllocatesNothing(t *testing.T) {
	s := newSample(t, vfs.NewMem(), Options{}, 10, 8<<20, 0)
	copy(s.data[headerSize+4:], []byte{0xFF, 0xFF, 0xFF, 0x03}) // nearly the whole file
	r, err := newReader(t, s.data)
	must(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = r.Next()
	if runtime.ReadMemStats(&after); !errors.Is(err, base.ErrCorrupt) || after.TotalAlloc-before.TotalAlloc > 2*readChunk {
		t.Errorf("allocated %d bytes, and returned %v", after.TotalAlloc-before.TotalAlloc, err)
	}
}

func TestAFixedSizeShowsACutAndRefusesMore(t *testing.T) {
	s := newSample(t, vfs.NewMem(), Options{FixedSize: SizeFor(100)}, 100, 0)
	wantLog(t, s.data, false, s.records, io.EOF)
	wantLog(t, s.data[:len(s.data)-1], false, nil, base.ErrCorrupt)
	wantLog(t, append(s.data, 0), false, nil, base.ErrCorrupt)

	w, err := Create(vfs.NewMem(), "log", Options{FixedSize: SizeFor(100)})
	must(t, err)
	for _, size := range []int{0, 101} {
		if _, err := w.Append(make([]byte, size)); err == nil {
			t.Errorf("a record of %d bytes was accepted", size)
		}
	}
	must(t, errors.Join(w.Err(), w.Close()))
}

func TestAFailedSyncIsNeverTriedAgain(t *testing.T) {
	fsys, cause := faultfs.Inject(vfs.NewMem(), nil), errors.New("bad disk")
	w, err := Create(fsys, "log", Options{})
	must(t, err)
	_, err = w.Append([]byte("one"))
	must(t, err)
	fsys.SetHook(faultfs.FailOnce(faultfs.On("log", faultfs.OpSync), cause))
	first, second := w.Sync(), w.Sync()
	_, err = w.Append([]byte("two"))
	if !errors.Is(first, cause) || !errors.Is(second, cause) || !errors.Is(err, cause) {
		t.Errorf("the syncs returned %v and %v, and the next append %v", first, second, err)
	}
	must(t, w.Close())
}

// FuzzReader writes over a part of a log. What is then read must be records that were written, in order.
func FuzzReader(f *testing.F) {
	s := newSample(f, vfs.NewMem(), Options{}, 3, 130, 0, 20, 0, 1, 40)
	f.Add(uint16(0), []byte{}, uint16(0))
	f.Add(uint16(8), []byte{2}, uint16(1))
	f.Add(uint16(headerSize+4), bytes.Repeat([]byte{0xFF}, 11), uint16(30))
	f.Add(uint16(50), make([]byte, 200), uint16(0))
	f.Fuzz(func(t *testing.T, at uint16, patch []byte, cut uint16) {
		data := bytes.Clone(s.data)
		copy(data[int(at)%len(data):], patch)
		got, err := readAll(t, data[:len(data)-int(cut)%len(data)], true)
		if !errors.Is(err, io.EOF) && !errors.Is(err, base.ErrCorrupt) {
			t.Fatal(err)
		}
		rest := s.records
		for _, record := range got {
			i := slices.IndexFunc(rest, func(r []byte) bool { return bytes.Equal(r, record) })
			if i < 0 {
				t.Fatalf("read %q, which was not written there", record)
			}
			rest = rest[i+1:]
		}
	})
}

func TestALogThatIsSealedUnderAReaderIsReadWhole(t *testing.T) {
	fsys := vfs.OS
	path := filepath.Join(t.TempDir(), "log")
	w, err := Create(fsys, path, Options{})
	must(t, err)
	const records = 7
	for i := range records {
		_, err := w.Append(bytes.Repeat([]byte{byte(i)}, 100_000))
		must(t, err)
	}
	file, err := fsys.Open(path)
	must(t, err)
	r, err := NewReader(file, path)
	must(t, err)
	size, err := w.Seal()
	must(t, err)
	if got, err := file.Size(); got != size || size > records*100_100 {
		t.Errorf("the file has %d bytes, and Seal says %d: %v", got, size, err)
	}
	for i := range records {
		if record, err := r.Next(); len(record) != 100_000 || record[0] != byte(i) {
			t.Fatalf("record %d has %d bytes: %v", i, len(record), err)
		}
	}
	if _, err := r.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("the log ends in %v", err)
	}
	must(t, errors.Join(file.Close(), w.Close()))
}
