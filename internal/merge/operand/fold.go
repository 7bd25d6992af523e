package operand

import (
	"iter"
	"slices"
)

// maxKept is the largest buffer that a Fold keeps for its next use.
const maxKept = 1 << 20

// A Fold merges the operands of one key as they come, from newest to oldest.
//
// It joins parts of equal count, as in binary counting. So an operator whose results grow copies
// each byte a logarithmic number of times, and not once for each operand. After a failure the
// parts still hold every operand.
type Fold struct {
	operator *Operator
	parts    []part // newest first
	data     []byte // their values, end to end
	scratch  []byte
}

type part struct {
	start int
	count int
	seq   uint64 // of its newest operand
}

// Reset empties the fold, and has it use operator from now on.
func (f *Fold) Reset(operator *Operator) {
	if max(cap(f.data), cap(f.scratch)) > maxKept {
		f.data, f.scratch = nil, nil
	}
	f.operator, f.parts, f.data = operator, f.parts[:0], f.data[:0]
}

// Len returns the number of parts.
func (f *Fold) Len() int { return len(f.parts) }

// Size returns the bytes of the parts.
func (f *Fold) Size() int { return len(f.data) }

// Add copies in a value that is older than all so far. It holds that even after an error.
func (f *Fold) Add(value []byte, seq uint64) error {
	f.parts = append(f.parts, part{len(f.data), 1, seq})
	f.data = append(f.data, value...)
	for n := len(f.parts); n > 1 && f.parts[n-1].count == f.parts[n-2].count; n-- {
		if err := f.join(); err != nil {
			return err
		}
	}
	return nil
}

// Finish joins all parts, and returns the value, which holds until the next change.
func (f *Fold) Finish() ([]byte, error) {
	for len(f.parts) > 1 {
		if err := f.join(); err != nil {
			return nil, err
		}
	}
	return f.data, nil
}

// join merges the two oldest parts. The operator gets copies, and its result is copied, so
// whatever it does with a slice harms nothing.
func (f *Fold) join() error {
	n := len(f.parts)
	newer, older := &f.parts[n-2], f.parts[n-1]
	both := f.data[newer.start:]
	f.scratch = append(slices.Grow(f.scratch[:0], 2*len(both)), both...)
	split, end := older.start-newer.start, len(both)
	merged, err := f.operator.call(f.scratch[end:], f.scratch[split:end:end], f.scratch[:split:split])
	if err != nil {
		return err
	}
	f.data = append(f.data[:newer.start], merged...)
	newer.count += older.count
	f.parts = f.parts[:n-1]
	return nil
}

// Parts yields each part's sequence number and value, from newest to oldest.
func (f *Fold) Parts() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for i, p := range f.parts {
			end := len(f.data)
			if i+1 < len(f.parts) {
				end = f.parts[i+1].start
			}
			if !yield(p.seq, f.data[p.start:end]) {
				return
			}
		}
	}
}
