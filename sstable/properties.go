package sstable

import (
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
}

// requiredNumbers is how many of the numbers every release keeps.
const requiredNumbers = 14

// numbers lists the fields by their stored tags. New ones go at the end.
func (p *Properties) numbers() [15]*int64 {
	return [...]*int64{
		&p.Salt, &p.Entries, &p.Deletions, &p.OldVersions, &p.RangeDeletions, &p.RawBytes, &p.MaxSeq,
		&p.StaleAt, &p.Compression, &p.FilterKeys, &p.FilterBytes, &p.FilterK, &p.FilterSetBits, &p.FilterBudget,
		&p.LargestEntry,
	}
}

// Encode appends the properties to e.
func (p *Properties) Encode(e *base.Encoder) {
	e.Range(p.Bounds)
	numbers := p.numbers()
	e.Uint(uint64(len(numbers)))
	for _, n := range numbers {
		e.Int(*n)
	}
}

// Decode reads properties from d, ignoring any that a later release added.
func (p *Properties) Decode(d *base.Decoder) {
	*p = Properties{Bounds: d.Range().Clone()}
	numbers := p.numbers()
	for i := range d.Count() {
		n := d.Int()
		if i < len(numbers) {
			if *numbers[i] = n; n < 0 && numbers[i] != &p.StaleAt {
				d.Fail()
			}
		}
	}
}

// Equal reports whether p and o say the same, apart from what one of them does not know.
func (p Properties) Equal(o Properties) bool {
	ours, theirs := p.numbers(), o.numbers()
	for i := requiredNumbers; i < len(ours); i++ {
		if *ours[i] == 0 || *theirs[i] == 0 {
			*ours[i] = *theirs[i]
		}
	}
	var a, b base.Encoder
	p.Encode(&a)
	o.Encode(&b)
	return string(a) == string(b)
}
