// Package symbols compresses short values one at a time, against a table of the strings that
// are common in values like them.
//
// A value is a list of 12-bit codes. Most stand for a symbol of 1 to 16 bytes, which is decoded
// by one load and one store. The rest begin a copy of earlier bytes of the value, or of the end
// of its key, and the next code is the distance. docs/formats.md gives the layout.
package symbols

import "encoding/binary"

// MaxValue is the length of the longest value that can be encoded.
const MaxValue = 8 << 10

const (
	codeBits = 12
	codeMask = 1<<codeBits - 1

	maxSymbol  = 16
	maxSymbols = 4032 // the codes from here up begin copies

	minCopy = 6
	maxCopy = minCopy + codeMask - maxSymbols
	// keyTail bytes from the end of its key come before a value, for copies to reach.
	keyTail = 24
)

// A stored table is the offset of each symbol and of the last one's end, then the symbols, then
// enough zeros that maxSymbol bytes can be loaded from any offset.
const (
	offsetsSize = 2 * (maxSymbols + 1)
	// MinTableSize and MaxTableSize bound the size of a stored table.
	MinTableSize = offsetsSize + 256 + maxSymbol
	MaxTableSize = 48 << 10
)

var le = binary.LittleEndian

// A Table is a stored table that has passed Valid. It is used in place.
type Table []byte

// Valid reports whether every symbol has at most maxSymbol bytes and can be loaded.
func (t Table) Valid() bool {
	if len(t) < MinTableSize {
		return false
	}
	end := offsetsSize
	for code := range maxSymbols + 1 {
		next := int(le.Uint16(t[2*code:]))
		if uint(next-end) > maxSymbol {
			return false
		}
		end = next
	}
	return len(t) == end+maxSymbol
}

// setKey puts the end of key in window, after zeros if it is too short.
func setKey(window *[keyTail]byte, key []byte) {
	if len(key) >= keyTail {
		*window = [keyTail]byte(key[len(key)-keyTail:])
		return
	}
	*window = [keyTail]byte{}
	copy(window[keyTail-len(key):], key)
}

// A symbol is up to 16 bytes as two little-endian words, with zeros after its end.
type symbol struct {
	text [2]uint64
	size int
}

// plus returns s followed by o. Together they must fit.
func (s symbol) plus(o symbol) symbol {
	n := uint(8 * s.size) // a shift by 64 or more, or by a wrapped difference, gives 0
	s.text[0] |= o.text[0] << n
	s.text[1] |= o.text[0]>>(64-n) | o.text[0]<<(n-64) | o.text[1]<<n
	s.size += o.size
	return s
}

func appendTable(dst []byte, symbols []symbol) []byte {
	end := offsetsSize
	for code := range maxSymbols + 1 {
		dst = le.AppendUint16(dst, uint16(end))
		if code < len(symbols) {
			end += symbols[code].size
		}
	}
	for _, s := range symbols {
		dst = le.AppendUint64(le.AppendUint64(dst, s.text[0]), s.text[1])[:len(dst)+s.size]
	}
	return append(dst, make([]byte, maxSymbol)...)
}
