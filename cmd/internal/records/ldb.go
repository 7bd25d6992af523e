package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// RocksDB's "ldb dump" prints KEY ==> VALUE for each pair, and then their
// number. Either side is the stored bytes with no escaping at all or, under
// --hex, --key_hex or --value_hex, 0x and upper-case digits.
const (
	dumpArrow   = " ==> "
	dumpTrailer = "Keys in range: "
	dumpAdvice  = "dump the database again with --hex"

	// afterHex is what an editor or a terminal may leave at a line's end. Hexadecimal never holds it.
	afterHex = " \t\r"
)

var lineFeed = setOf("\n")

func looksLikeDump(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimLeft(head, "\r\n"), []byte("\n"))
	return bytes.HasPrefix(first, []byte(dumpTrailer)) ||
		bytes.Contains(first, []byte(dumpArrow)) && !bytes.HasPrefix(bytes.TrimLeft(first, "[ "), []byte(`{"`))
}

type dumpParser struct {
	*source
	opts             *ReadOptions
	hexKey, hexValue bool
	crlf             bool // a carriage return at a line's end is not data

	text     []byte // the current line
	pairs    int64  // since the last trailer
	returns  int64  // values that end in a carriage return
	complete bool   // a trailer with the right count has followed the last pair
}

// newDumpParser takes a side for hexadecimal if it is so throughout the sample.
func newDumpParser(src *source, o *ReadOptions) *dumpParser {
	p := &dumpParser{source: src, opts: o, hexKey: o.Hex != HexOff, hexValue: o.Hex != HexOff}
	sample := src.sample().buf
	feeds := bytes.Count(sample, []byte("\n"))
	p.crlf = feeds > 0 && feeds == bytes.Count(sample, []byte("\r\n"))
	for line := range bytes.Lines(sample) {
		key, value, ok := bytes.Cut(line, []byte(dumpArrow))
		if !ok || o.Hex != HexAuto {
			continue
		}
		cut := !bytes.HasSuffix(value, []byte("\n")) && len(value) < len("0x")
		p.hexKey = p.hexKey && isDumpHex(key)
		p.hexValue = p.hexValue && (cut || isDumpHex(bytes.TrimRight(value, afterHex+"\n")))
	}
	return p
}

func isDumpHex(text []byte) bool {
	digits, ok := bytes.CutPrefix(text, []byte("0x"))
	return ok && len(bytes.TrimLeft(digits, "0123456789ABCDEF")) == 0
}

func (p *dumpParser) next(rec *Record) (int64, error) {
	for {
		line := p.line
		if p.peek() == eof {
			return line, io.EOF
		}
		ended, err := p.readLine()
		if err != nil {
			return line, err
		}
		key, value, isPair := bytes.Cut(p.text, []byte(dumpArrow))
		switch {
		case isPair && !ended && bytes.Contains(value, []byte("\r")) && line == 1:
			return line, errors.New("the dump's lines end in CR, which ldb does not write; save it with LF or CRLF")
		case isPair && !ended:
			return line, errors.New("the dump stops in the middle of a line; it may be cut short")
		case isPair:
			return line, p.fill(rec, key, value)
		}
		if err := p.other(); err != nil {
			return line, err
		}
	}
}

// readLine reads a line into p.text, and reports whether it had a line end.
func (p *dumpParser) readLine() (ended bool, err error) {
	if n := bytes.IndexByte(p.buf[p.pos:], '\n'); n >= 0 {
		p.text = append(p.text[:0], p.buf[p.pos:p.pos+n]...)
		p.pos += n
	} else if err := p.readAcrossWindows(); err != nil {
		return false, err
	}
	if p.hexValue {
		p.text = bytes.TrimRight(p.text, afterHex)
	} else if p.crlf {
		p.text = bytes.TrimSuffix(p.text, []byte("\r"))
	}
	ended = p.accept('\n')
	if ended {
		p.line++
	}
	return ended, nil
}

func (p *dumpParser) readAcrossWindows() (err error) {
	keyLimit, valueLimit := p.opts.MaxKey, p.opts.MaxValue
	if p.hexKey {
		keyLimit = hexLen(keyLimit)
	}
	if p.hexValue {
		valueLimit = hexLen(valueLimit)
	}
	// Read as far as the longest key first, so that a longer one is refused early.
	head := keyLimit + len(dumpArrow)
	p.text, _, err = p.until(p.text[:0], lineFeed, head+sampleSize)
	if err != nil && !bytes.Contains(p.text[:head], []byte(dumpArrow)) {
		return p.opts.keyTooLong()
	} else if err != nil {
		if p.text, _, err = p.until(p.text, lineFeed, head+valueLimit+len("\r")); err != nil {
			return p.opts.valueTooLong()
		}
	}
	return nil
}

func (p *dumpParser) fill(rec *Record, key, value []byte) (err error) {
	if !p.hexKey && bytes.Contains(p.text[len(key)+len(dumpArrow)-1:], []byte(dumpArrow)) {
		return fmt.Errorf("%q comes twice, so it is unclear where the key ends; %s", dumpArrow, dumpAdvice)
	}
	if bytes.HasSuffix(value, []byte("\r")) {
		p.returns++
	}
	p.pairs++
	p.complete = false
	if rec.Key, err = p.side(key, p.hexKey, keyName); err == nil {
		rec.Value, err = p.side(value, p.hexValue, valueName)
	}
	return err
}

func (p *dumpParser) side(text []byte, isHex bool, what string) ([]byte, error) {
	if !isHex {
		return text, nil
	}
	if !bytes.HasPrefix(text, []byte("0x")) {
		return nil, fmt.Errorf("the %s %s does not start with 0x; if the dump is plain, give --hex=false", what, excerpt(text))
	}
	return unhex(text, what)
}

// other handles a line that is not a pair. In a plain dump even an empty one
// is the rest of a key or value, unless it comes outside the pairs.
func (p *dumpParser) other() error {
	text := bytes.TrimSpace(p.text)
	if len(text) == 0 && (p.pairs == 0 || p.hexKey && p.hexValue) {
		return nil
	}
	digits, ok := bytes.CutPrefix(text, []byte(dumpTrailer))
	n, err := strconv.ParseInt(string(digits), 10, 64)
	switch {
	case !ok || err != nil:
		return fmt.Errorf("expected KEY%sVALUE, found %s; if keys or values hold line breaks, %s", dumpArrow, excerpt(p.text), dumpAdvice)
	case n != p.pairs:
		return fmt.Errorf("the dump counts %s but holds %d; remove this line if it was edited on purpose, or %s", Count(n, "key"), p.pairs, dumpAdvice)
	}
	p.pairs = 0
	p.complete = true
	return nil
}

func (p *dumpParser) notes() (notes []string) {
	if p.hexKey != p.hexValue {
		side := valueName
		if p.hexKey {
			side = keyName
		}
		notes = append(notes, "only the "+side+"s were read as hexadecimal; --hex=false keeps them as text")
	}
	if (!p.hexKey || !p.hexValue) && p.opts.Hex == HexAuto {
		notes = append(notes, "without --hex, ldb dump drops what follows a zero byte, so binary data may be incomplete")
	}
	if p.returns > 0 {
		notes = append(notes, fmt.Sprintf("kept the carriage return at the end of %s, since other lines have none", Count(p.returns, "value")))
	}
	if !p.complete {
		notes = append(notes, fmt.Sprintf("the dump does not end with %q, so it may be incomplete", dumpTrailer+"N"))
	}
	return notes
}
