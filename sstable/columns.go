package sstable

import (
	"bytes"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/symbols"
)

// A columnBlock is read as it is stored. Its keys are plain, and each value is plain or is
// encoded by itself against a symbol table, so a read decodes only the value that it returns.
//
//	count | symbol table | columns | key suffixes | values
//
// A key leaves out what it shares with the key before, and the first what it shares with the
// block's fence.
type columnBlock struct {
	data  []byte
	count int
	table int // 1 more than the number of the symbol table, or 0

	shared, suffixEnds, valueEnds, tags, seqs, expiries column
	suffixes, values                                    []byte

	first []byte // the whole key of entry 0
	key   []byte // begins with what entry next shares with the one before
	next  int
	whole bool // key is all of that entry's
}

// encodedValue is the lowest bit in the column of tags. The entry's own tag is above it.
const encodedValue = 1

// blockSlack is the capacity that the bytes of a columnBlock must have beyond their length, so
// that numbers, short suffixes and codes can be loaded a word at a time.
const blockSlack = max(8, shortSuffix, symbols.Overread)

// A column has a number for each entry: the least of them, and what each has more than that,
// in as many bits as the greatest needs.
//
//	width (1) | least | bits
type column struct {
	least, mask uint64
	bit, width  uint // where in the block the bits begin, and how many each entry has
}

// maxPackedWidth is the widest column that is packed. A wider one takes 64 bits, so that
// one load has all of any number.
const maxPackedWidth = 56

func (b *columnBlock) at(c *column, i int) uint64 {
	bit := c.bit + uint(i)*c.width
	return c.least + le.Uint64(b.data[bit/8:bit/8+8])>>(bit%8)&c.mask
}

// part returns entry i's part of text, given where the parts end.
func (b *columnBlock) part(text []byte, ends *column, i int) (part []byte, ok bool) {
	start, end := uint64(0), b.at(ends, i)
	if i > 0 {
		start = b.at(ends, i-1)
	}
	if start > end || end > uint64(len(text)) {
		return nil, false
	}
	return text[start:end], true
}

func (b *columnBlock) suffix(i int) ([]byte, bool) { return b.part(b.suffixes, &b.suffixEnds, i) }

// init reads the header of data, whose fence is in b.first.
func (b *columnBlock) init(data []byte) bool {
	d := base.Decoder{Rest: data}
	b.data = data
	b.count = int(d.UpTo(1 << 16))
	b.table = int(d.UpTo(maxSymbolTables))
	for _, c := range [...]*column{&b.shared, &b.suffixEnds, &b.valueEnds, &b.tags, &b.seqs, &b.expiries} {
		width := d.UpTo(64)
		least := d.Uint()
		*c = column{least, 1<<width - 1, 8 * uint(len(data)-len(d.Rest)), uint(width)}
		d.Take(uint64(int64(b.count)*width+7) / 8)
	}
	if d.Failed || b.count == 0 {
		return false
	}
	size := b.at(&b.suffixEnds, b.count-1)
	if size > uint64(len(d.Rest)) {
		return false
	}
	b.suffixes, b.values = d.Rest[:size], d.Rest[size:]
	suffix, ok := b.suffix(0)
	shared := b.at(&b.shared, 0)
	if !ok || shared > uint64(len(b.first)) {
		return false
	}
	b.first = append(b.first[:shared], suffix...)
	b.next, b.whole = -1, false
	return true
}

// read sets e to entry i, and reports whether its value is encoded.
func (b *columnBlock) read(i int, e *base.Entry) (encoded, ok bool) {
	if e.Value, ok = b.part(b.values, &b.valueEnds, i); !ok || !b.moveTo(i) {
		return false, false
	}
	tag := b.at(&b.tags, i)
	e.Key, e.Seq, e.Kind, e.Expiry = b.key, b.at(&b.seqs, i), base.Kind(tag>>1&base.TagKind), base.Never
	if tag>>1&base.TagExpires != 0 {
		e.Expiry = int64(b.at(&b.expiries, i))
	}
	if encoded = tag&encodedValue != 0; !encoded {
		e.Value = slices.Clip(e.Value)
	}
	return encoded, e.Seq <= base.MaxSeq
}

// moveTo builds the key of entry i.
func (b *columnBlock) moveTo(i int) bool {
	suffix, ok := b.suffix(i)
	shared := b.at(&b.shared, i)
	switch {
	case i == 0:
		b.key = append(b.key[:0], b.first...)
	case !ok || i != b.next && !b.findShared(i, shared) || shared > uint64(len(b.key)):
		b.next, b.whole = -1, false
		return false
	case len(suffix) <= shortSuffix && uint64(cap(b.key)) >= shared+shortSuffix:
		*(*[shortSuffix]byte)(b.key[shared : shared+shortSuffix]) = [shortSuffix]byte(suffix[:shortSuffix])
		b.key = b.key[:int(shared)+len(suffix)]
	default:
		b.key = append(slices.Grow(b.key[:shared], len(suffix)+shortSuffix), suffix...)
	}
	b.next, b.whole = i+1, true
	return true
}

// findShared makes b.key the n bytes that entry i shares with the one before. It fills them from
// the end, out of earlier entries, until it meets what b.key already has.
func (b *columnBlock) findShared(i int, n uint64) bool {
	var known uint64
	if b.whole && b.next == i+2 { // a step back
		known = min(b.at(&b.shared, i+1), uint64(len(b.key)))
	}
	if n > base.MaxKeySize {
		return false
	}
	b.key = slices.Grow(b.key[:min(known, n)], int(n))[:n]
	for i--; n > known && i > 0; i-- {
		if shared := b.at(&b.shared, i); shared < n {
			suffix, _ := b.suffix(i)
			if copy(b.key[shared:n], suffix) < int(n-shared) {
				return false
			}
			n = shared
		}
	}
	return n <= known || copy(b.key[:n], b.first) == int(n)
}

// search passes over most entries by what they share alone. While the entry before is below key
// and matches it for some bytes, one that shares more than that is below key too, and one that
// shares less is above.
func (b *columnBlock) search(key []byte) int {
	matched := base.SharedLen(b.first, key)
	if bytes.Compare(b.first[matched:], key[matched:]) >= 0 {
		return 0
	}
	for i := 1; i < b.count; i++ {
		shared := b.at(&b.shared, i)
		if shared > uint64(matched) {
			continue
		}
		if shared == uint64(matched) {
			suffix, _ := b.suffix(i)
			n := base.SharedLen(suffix, key[matched:])
			if matched += n; matched < len(key) && (n == len(suffix) || suffix[n] < key[matched]) {
				continue
			}
		}
		b.key = append(b.key[:0], key[:shared]...)
		b.next, b.whole = i, false
		return i
	}
	return b.count
}

// isOlder reports whether entry i, which is not the first, has the key of the one before.
func (b *columnBlock) isOlder(i int) bool { return b.at(&b.suffixEnds, i) == b.at(&b.suffixEnds, i-1) }

func (b *columnBlock) firstVersion(i int) int {
	for i > 0 && b.isOlder(i) {
		i--
	}
	return i
}

func (b *columnBlock) afterVersions(i int) int {
	i++
	for i < b.count && b.isOlder(i) {
		i++
	}
	return i
}
