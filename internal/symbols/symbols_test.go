package symbols

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// sourceText returns real text: the Go files of the packages beside this one.
func sourceText(tb testing.TB) []byte {
	paths, _ := filepath.Glob("../*/*.go")
	var text []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		text = append(text, data...)
	}
	if len(text) < firstInterval {
		tb.Fatalf("only %d bytes of text", len(text))
	}
	return text
}

// A stream encodes values, and checks that each decodes under the table of its time.
type stream struct {
	Compressor
	tb     testing.TB
	table  Table
	tables int
}

func newStream(tb testing.TB) *stream {
	s := &stream{tb: tb}
	s.Reset()
	return s
}

// feed passes total bytes of text in pieces, and returns the share of that size that they take.
func (s *stream) feed(text []byte, piece, total int) float64 {
	rng := rand.New(rand.NewPCG(1, 2))
	stored := 0
	for range total / piece {
		value := text[rng.IntN(len(text)-piece):][:piece]
		s.Observe(nil, value)
		stored += len(s.roundTrip(nil, value))
		if s.Review() {
			s.tables++
			if s.table = s.AppendTable(nil); !s.table.Valid() || len(s.table) > MaxTableSize {
				s.tb.Fatalf("a table of %d bytes is not valid", len(s.table))
			}
		}
	}
	return float64(stored) / float64(total)
}

func (s *stream) roundTrip(key, value []byte) []byte {
	stored, encoded := s.Append(nil, key, value)
	got, ok := stored, true
	if encoded {
		got, ok = s.table.Decode(new(Buffer), key, slices.Grow(stored, Overread))
	}
	if !ok || !bytes.Equal(got, value) || len(stored) > len(value) {
		s.tb.Fatalf("%q takes %d bytes, and comes back as %q", value, len(stored), got)
	}
	return stored
}

func trained(tb testing.TB) *stream {
	s := newStream(tb)
	s.feed(sourceText(tb), 800, firstInterval+800)
	return s
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestAnyValueComesBack(t *testing.T) {
	s, text := trained(t), sourceText(t)
	part := rapid.OneOf(
		rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0, 'e', ' ', terminator, 0xFF}), 0, 40),
		rapid.Map(rapid.IntRange(0, 1<<16), func(at int) []byte { return text[at:][:at%300] }),
	)
	rapid.Check(t, func(t *rapid.T) {
		key := part.Draw(t, "key")
		var value []byte
		for range rapid.IntRange(0, 12).Draw(t, "parts") {
			next := rapid.OneOf(part, rapid.Just(key), rapid.Just(value)).Draw(t, "part")
			value = append(value, bytes.Repeat(next, rapid.SampledFrom([]int{1, 1, 2, 90}).Draw(t, "times"))...)
			value = value[:min(len(value), MaxValue)]
		}
		s.roundTrip(key, value)
	})
	for size := MaxValue - 80; size <= MaxValue+1; size++ {
		s.roundTrip(nil, text[:size])
		s.roundTrip(nil, make([]byte, size))
	}
}

func TestTextShrinksOneValueAtATime(t *testing.T) {
	for piece, want := range map[int]float64{50: 0.62, 800: 0.55} {
		s, text := newStream(t), sourceText(t)
		s.feed(text, piece, firstInterval+piece)
		if got := s.feed(text, piece, 100<<10); got > want {
			t.Errorf("pieces of %d bytes take %.2f of their size", piece, got)
		}
	}
}

func TestAValueCopiesFromItsKey(t *testing.T) {
	s := newStream(t)
	for id := range slices.Chunk(random(firstInterval), 20) {
		s.Observe(id, slices.Concat([]byte(`{"kind": "user", "id": "`), id, []byte(`"}`)))
	}
	if !s.Review() {
		t.Fatal("there is no table")
	}
	s.table = s.AppendTable(nil)
	id := []byte("\x81an id not seen yet\x82")
	if stored := s.roundTrip(id, slices.Concat([]byte(`{"kind": "user", "id": "`), id, []byte(`"}`))); len(stored) >= len(id) {
		t.Errorf("the value takes %d bytes", len(stored))
	}
}

func TestTheTableFollowsTheData(t *testing.T) {
	s, text := trained(t), sourceText(t)
	usual := s.feed(text, 800, 100<<10)
	other := bytes.Clone(text)
	for i := range other {
		other[i] ^= 0x55
	}
	s.feed(other, 800, 2*firstInterval)
	if got := s.feed(other, 800, 100<<10); got > 1.2*usual || s.tables != 2 {
		t.Errorf("other text takes %.2f of its size, against %.2f, with %d tables", got, usual, s.tables)
	}
}

func TestRandomValuesAreNotTrainedOn(t *testing.T) {
	s := newStream(t)
	if s.feed(random(1<<20), 100, 2*firstInterval); s.trainer != nil {
		t.Error("a table was trained")
	}
}

func TestAResetCompressorRemembersNothing(t *testing.T) {
	used, text := trained(t), sourceText(t)
	used.Reset()
	fresh := newStream(t)
	if a, b := used.feed(text[9000:], 300, 300<<10), fresh.feed(text[9000:], 300, 300<<10); a != b || !bytes.Equal(used.table, fresh.table) {
		t.Errorf("one gives %f and the other %f", a, b)
	}
}

// plainDecode is what Decode must do.
func plainDecode(t Table, key, codes []byte) ([]byte, bool) {
	out := append(make([]byte, keyTail), key...)[len(key):]
	count := len(codes) * 2 / 3
	code := func(i int) int { return int(le.Uint16(codes[i*3/2:])) >> (i % 2 * 4) & codeMask }
	for i := 0; i < count; i++ {
		c := code(i)
		if c < maxSymbols {
			out = append(out, t[le.Uint16(t[2*c:]):le.Uint16(t[2*c+2:])]...)
			continue
		}
		if i++; i == count || code(i) == 0 || code(i) > len(out) {
			return nil, false
		}
		for range c - maxSymbols + minCopy {
			out = append(out, out[len(out)-code(i)])
		}
	}
	return out[keyTail:], len(out) <= keyTail+MaxValue
}

// FuzzDecode checks the decoder against a plain one, and that it stores nothing outside its buffer.
func FuzzDecode(f *testing.F) {
	s := trained(f)
	f.Add([]byte("key"), s.roundTrip([]byte("key"), sourceText(f)[:900]), uint16(0), []byte{})
	f.Add([]byte{}, bytes.Repeat([]byte{0xFF, 0x0F, 0x01}, 130), uint16(0), []byte{}) // copies past the limit
	f.Add([]byte{}, []byte{0xFF, 0x0F}, uint16(600), []byte{1})
	f.Fuzz(func(t *testing.T, key, codes []byte, at uint16, patch []byte) {
		table := slices.Clone(s.table)
		if copy(table[int(at)%len(table):], patch); !table.Valid() {
			return
		}
		var guarded struct {
			before [64]byte
			buf    Buffer
			after  [256]byte
		}
		want, wantOK := plainDecode(table, key, codes)
		got, ok := table.Decode(&guarded.buf, key, append(slices.Clip(codes), random(Overread)...)[:len(codes)])
		if ok != wantOK || ok && !bytes.Equal(got, want) {
			t.Fatalf("got %q, %v, want %q, %v", got, ok, want, wantOK)
		}
		if guarded.before != [64]byte{} || guarded.after != [256]byte{} {
			t.Fatal("a store fell outside the buffer")
		}
	})
}

func BenchmarkText(b *testing.B) {
	const size = 800
	s := trained(b)
	values := slices.Collect(slices.Chunk(sourceText(b), size))
	var stored [][]byte
	for _, value := range values {
		stored = append(stored, slices.Grow(appendPacked(nil, s.current.parse(nil, value)), Overread))
	}
	b.Run("encode", func(b *testing.B) {
		b.SetBytes(size)
		out := make([]byte, 0, 2*size)
		for i := 0; b.Loop(); i++ {
			s.Append(out, nil, values[i%len(values)])
		}
	})
	b.Run("decode", func(b *testing.B) {
		b.SetBytes(size)
		buf := new(Buffer)
		for i := 0; b.Loop(); i++ {
			s.table.Decode(buf, nil, stored[i%len(stored)])
		}
	})
}
