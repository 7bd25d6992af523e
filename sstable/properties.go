package sstable

import (
	"bytes"
	"math"

	"github.com/winnow/winnow/internal/base"
)

// Properties describe a table. They are stored in it, and in the manifest so that
// compactions can be planned without opening it.
type Properties struct {
	Bounds base.Range // holds every entry and every range deletion

	Salt           int64 // random, so it also tells the table from any other
	Entries        int64
	Deletions      int64 // entries that delete a key
	OldVersions    int64 // entries below a newer one of the same key
	RangeDeletions int64
	RawBytes       int64 // of keys and values
	MaxSeq         int64
	StaleAt        int64 // when enough will have expired to repay a rewrite, or base.Never
	Compression    int64

	FilterKeys    int64 // keys and prefixes in the filter
	FilterBytes   int64 // 0 if there is no filter
	FilterK       int64
	FilterSetBits int64
	FilterBudget  int64 // FilterOptions.Budget

	// What follows is 0 if it is unknown. An older release neither writes it nor keeps it in a manifest.

	LargestEntry int64 // raw bytes of key and value

	// A table of format 1 stores nothing of what follows.

	Format    int64  // base.Format1 or base.Format2
	BlobBytes int64  // the sum of the sizes given to AddBlob, which RawBytes and LargestEntry leave out
	BlobFiles []byte // what was given to SetBlobFiles

	FilterDense int64 // 1 for a Ribbon filter, whose FilterK is 0
	PrefixBytes int64 // of the filter of automatic prefixes, which the other figures leave out

	Operands       int64  // entries that are operands of merges
	Keyspace       int64  // its number; 0 for the default one
	KeyspaceRecord []byte // its name and options, for a repair. The manifest has them once, and not for each table
}

// requiredNumbers is how many of the numbers every release keeps.
const requiredNumbers = 14

// format1Numbers is how many of them a table of format 1 has.
const format1Numbers = 15

// numbers lists the fields by their stored tags. New ones go at the end.
func (p *Properties) numbers() [21]*int64 {
	return [...]*int64{
		&p.Salt, &p.Entries, &p.Deletions, &p.OldVersions, &p.RangeDeletions, &p.RawBytes, &p.MaxSeq,
		&p.StaleAt, &p.Compression, &p.FilterKeys, &p.FilterBytes, &p.FilterK, &p.FilterSetBits, &p.FilterBudget,
		&p.LargestEntry, &p.Format, &p.BlobBytes, &p.FilterDense, &p.PrefixBytes, &p.Operands, &p.Keyspace,
	}
}

// Encode appends the properties to e.
func (p *Properties) Encode(e *base.Encoder) {
	e.Range(p.Bounds)
	all := p.numbers()
	numbers := all[:]
	if p.Format < base.Format2 {
		numbers = all[:format1Numbers]
	}
	e.Size(int64(len(numbers)))
	for _, n := range numbers {
		e.Int(*n)
	}
	if p.Format >= base.Format2 {
		e.Size(2) // the number of byte strings
		e.Bytes(p.BlobFiles)
		e.Bytes(p.KeyspaceRecord)
	}
}

// Decode reads properties from d, ignoring any that a later release added.
func (p *Properties) Decode(d *base.Decoder) {
	*p = Properties{Bounds: d.Range().Clone(), Format: base.Format1}
	numbers := p.numbers()
	for i := range d.Count() {
		n := d.Int()
		if i < len(numbers) {
			if *numbers[i] = n; n < 0 && numbers[i] != &p.StaleAt {
				d.Fail()
			}
		}
	}
	if p.Format < base.Format2 {
		return
	}
	strings := [...]*[]byte{&p.BlobFiles, &p.KeyspaceRecord}
	for i := range d.Count() {
		if b := d.Bytes(); i < len(strings) && len(b) > 0 {
			*strings[i] = bytes.Clone(b)
		}
	}
	if p.Keyspace > math.MaxUint32 {
		d.Fail()
	}
}

// Equal reports whether p and o say the same, apart from what one of them does not know.
func (p Properties) Equal(o Properties) bool {
	ours, theirs := p.numbers(), o.numbers()
	for i := requiredNumbers; i < format1Numbers; i++ {
		if *ours[i] == 0 || *theirs[i] == 0 {
			*ours[i] = *theirs[i]
		}
	}
	p.KeyspaceRecord, o.KeyspaceRecord = nil, nil
	var a, b base.Encoder
	p.Encode(&a)
	o.Encode(&b)
	return string(a) == string(b)
}
