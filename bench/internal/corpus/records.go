package corpus

import (
	"bytes"
	"fmt"
	"go/scanner"
	"go/token"
	"iter"
	"math/rand/v2"
	"unicode"
)

// lines yields the number and the trimmed text of each line that says something.
func (f file) lines() iter.Seq2[int, []byte] {
	const shortest, longest = 24, 200
	return func(yield func(int, []byte) bool) {
		number := 0
		for line := range bytes.Lines(f.text) {
			number++
			line = bytes.Trim(line, "/ \t\r\n")
			if len(line) >= shortest && len(line) <= longest && !yield(number, line) {
				return
			}
		}
	}
}

// namedLines files each line under its longest word, as a concordance does.
func namedLines(f file, emit func(key string, value []byte)) {
	const longestName = 24
	for _, line := range f.lines() {
		var name []byte
		for word := range bytes.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsLetter(r) }) {
			if len(word) > len(name) && len(word) <= longestName {
				name = word
			}
		}
		if len(name) > 0 {
			emit(string(name), line)
		}
	}
}

// passages cuts a file at the first line end after every 800 bytes. It leaves out
// the pieces that a line of data makes much longer.
func passages(f file, emit func(key string, value []byte)) {
	const size = 800
	start, end := 0, 0
	for line := range bytes.Lines(f.text) {
		if end += len(line); end-start >= size || end == len(f.text) {
			if end-start <= 2*size {
				emit(fmt.Sprintf("%s@%06d", f.path, start), f.text[start:end])
			}
			start = end
		}
	}
}

// references gives each identifier of a file a URL, and lists the places where the file uses it.
func references(f file, emit func(key string, value []byte)) {
	const site = "https://source.example.org/toolchain/go/+/refs/heads/release/src/"
	var (
		names  []string
		places = map[string][]byte{}
		s      scanner.Scanner
	)
	positions := token.NewFileSet().AddFile(f.path, -1, len(f.text))
	s.Init(positions, f.text, nil, 0)
	for pos, kind, name := s.Scan(); kind != token.EOF; pos, kind, name = s.Scan() {
		if kind != token.IDENT {
			continue
		}
		if places[name] == nil {
			names = append(names, name)
			places[name] = []byte(name)
		}
		p := positions.PositionFor(pos, false)
		places[name] = fmt.Appendf(places[name], " %d:%d", p.Line, p.Column)
	}
	for _, name := range names {
		emit(site+f.path+"?symbol="+name, places[name])
	}
}

// linePlaces maps the text of each line to where it stands, as the index of a
// content-addressed store does.
func linePlaces(f file, emit func(key string, value []byte)) {
	for number, line := range f.lines() {
		emit(string(line), fmt.Appendf(nil, "%s:%d length=%d", f.path, number, len(line)))
	}
}

func wholeFile(f file, emit func(key string, value []byte)) { emit(f.path, f.text) }

func randomRecords(valueSize int, size int64) []record {
	var records []record
	rng := rand.NewChaCha8([32]byte{})
	for size > 0 {
		r := record{fmt.Appendf(nil, "object/%09d", len(records)), make([]byte, valueSize)}
		_, _ = rng.Read(r.value) // it never fails
		records = append(records, r)
		size -= r.size()
	}
	return records
}
