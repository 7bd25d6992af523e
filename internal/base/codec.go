package base

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues the CRC-32C seed over data. Seeding it with where the data
// belongs makes good bytes in the wrong place fail too.
func Checksum(seed uint32, data []byte) uint32 { return crc32.Update(seed, castagnoli, data) }

// Encoder appends the fields of which the store's metadata is made.
type Encoder []byte

// Uint appends a varint.
func (e *Encoder) Uint(v uint64) { *e = binary.AppendUvarint(*e, v) }

// Size appends a number that is not negative.
func (e *Encoder) Size(v int64) { e.Uint(uint64(v)) }

// Int appends a signed varint.
func (e *Encoder) Int(v int64) { *e = binary.AppendVarint(*e, v) }

// Bytes appends a length and that many bytes.
func (e *Encoder) Bytes(b []byte) {
	e.Uint(uint64(len(b)))
	*e = append(*e, b...)
}

// Range appends a range that is not empty. An empty end stands for no bound.
func (e *Encoder) Range(r Range) {
	e.Bytes(r.Start)
	e.Bytes(r.End)
}

// Decoder reads what an Encoder wrote. After a field that is cut short or out of
// range, every read returns zero and Failed is true. Slices alias the input.
type Decoder struct {
	Rest   []byte
	Failed bool
}

// Fail marks the input as malformed.
func (d *Decoder) Fail() {
	d.Rest = nil
	d.Failed = true
}

// More reports whether input is left.
func (d *Decoder) More() bool { return len(d.Rest) > 0 }

// Uint reads a varint.
func (d *Decoder) Uint() uint64 {
	v, n := binary.Uvarint(d.Rest)
	if n <= 0 {
		d.Fail()
		return 0
	}
	d.Rest = d.Rest[n:]
	return v
}

// UpTo reads a number from 0 to limit.
func (d *Decoder) UpTo(limit int64) int64 {
	v := d.Uint()
	if limit < 0 || v > uint64(limit) {
		d.Fail()
		return 0
	}
	return int64(v)
}

// Size reads a number that is not negative, and small enough that sums of many do not overflow.
func (d *Decoder) Size() int64 { return d.UpTo(math.MaxInt64 >> 12) }

// Seq reads a sequence number that leaves room for many more.
func (d *Decoder) Seq() uint64 { return uint64(d.UpTo(int64(MaxSeq) / 2)) }

// Count reads the number of items to come, each of which takes a byte or more.
func (d *Decoder) Count() int { return int(d.UpTo(int64(len(d.Rest)))) }

// Int reads a signed varint.
func (d *Decoder) Int() int64 {
	v := d.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Take reads n bytes.
func (d *Decoder) Take(n uint64) []byte {
	if n > uint64(len(d.Rest)) {
		d.Fail()
		return nil
	}
	b := d.Rest[:n:n]
	d.Rest = d.Rest[n:]
	return b
}

// Bytes reads a length and that many bytes.
func (d *Decoder) Bytes() []byte { return d.Take(d.Uint()) }

// Range reads a range that is not empty.
func (d *Decoder) Range() Range {
	r := Range{d.Bytes(), d.Bytes()}
	if len(r.End) == 0 {
		r.End = nil
	}
	if r.Empty() {
		d.Fail()
	}
	return r
}
