package winnow

import (
	"fmt"

	"github.com/winnow/winnow/internal/merge/operand"
)

// MergeOperator says how Merge changes a value.
//
// A key's value is the merge, oldest first, of its last put and the operands since. Without a put
// it starts at the first operand. Each of them expires by itself, and the key with the last.
type MergeOperator struct {
	// Name is recorded in the store, which from then on refuses an operator with another.
	Name string
	// Merge appends to dst what older becomes when newer follows it. Each is a value, an operand or
	// an earlier result, so it must be associative. It is called by reads and compactions, from any
	// goroutine and any number of times, and must not use the store or keep the slices.
	//
	// If it fails or panics, a read of that key gives [ErrMerge]. No operand is lost, and a put or a
	// deletion mends the key.
	Merge func(dst, older, newer []byte) ([]byte, error)
}

// SumInt64 returns the operator that adds integers of 8 bytes, big-endian, and wraps on overflow.
// It refuses an operand of another length. Any program can read a store that uses it.
func SumInt64() *MergeOperator { return (*MergeOperator)(operand.Named(operand.SumInt64)) }

// Concat returns the operator that appends each operand. Any program can read a store that uses it.
func Concat() *MergeOperator { return (*MergeOperator)(operand.Named(operand.Concat)) }

func (m *MergeOperator) check() error {
	switch {
	case m == nil:
	case m.Name == "" || len(m.Name) > MaxNameSize:
		return fmt.Errorf("Merge: a Name of %d bytes is not from 1 to %d", len(m.Name), MaxNameSize)
	case m.Merge == nil:
		return fmt.Errorf("Merge: the operator %q has no function", m.Name)
	}
	return nil
}

// operator returns a copy of m, or nil.
func (m *MergeOperator) operator() *operand.Operator {
	if m == nil {
		return nil
	}
	return &operand.Operator{Name: m.Name, Merge: m.Merge}
}
