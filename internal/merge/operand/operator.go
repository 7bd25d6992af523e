// Package operand joins the operands of merges into values. Reads and compactions share it, so
// they cannot disagree.
package operand

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/winnow/winnow/internal/base"
)

// The names of the built-in operators. Stores record them.
const (
	SumInt64 = "winnow.SumInt64"
	Concat   = "winnow.Concat"
)

// ErrMerge is the error that the root package exports and documents.
var ErrMerge = errors.New("winnow: merge failed")

// An Operator joins two neighbouring operands, or a value and the operand after it.
type Operator struct {
	Name string
	// Merge is the user's code. It is nil if the store knows only the name.
	Merge func(dst, older, newer []byte) ([]byte, error)
}

// Named returns what a store knows of an operator from its name alone, or nil for no name.
func Named(name string) *Operator {
	switch name {
	case "":
		return nil
	case SumInt64:
		return &Operator{name, sum}
	case Concat:
		return &Operator{name, concat}
	}
	return &Operator{Name: name}
}

func sum(dst, older, newer []byte) ([]byte, error) {
	if len(older) != 8 || len(newer) != 8 {
		return dst, fmt.Errorf("it adds numbers of 8 bytes, not of %d and %d", len(older), len(newer))
	}
	return binary.BigEndian.AppendUint64(dst, binary.BigEndian.Uint64(older)+binary.BigEndian.Uint64(newer)), nil
}

func concat(dst, older, newer []byte) ([]byte, error) {
	return append(append(dst, older...), newer...), nil
}

// Usable reports whether o, which may be nil, can merge.
func (o *Operator) Usable() bool { return o != nil && o.Merge != nil }

// Err says why o, which may be nil, cannot merge, or returns nil if it can.
func (o *Operator) Err() error {
	switch {
	case o == nil:
		return fmt.Errorf("%w: the keyspace has no merge operator: set Options.Merge or KeyspaceOptions.Merge", ErrMerge)
	case o.Merge == nil:
		return fmt.Errorf("%w: the keyspace needs the merge operator %q, which it was not opened with: set Options.Merge or KeyspaceOptions.Merge", ErrMerge, o.Name)
	}
	return nil
}

// Check returns an error if o, which may be nil, could never merge operand. It runs no code of the user's.
func (o *Operator) Check(operand []byte) error {
	if !o.Usable() {
		return o.Err()
	}
	if o.Name == SumInt64 && len(operand) != 8 {
		return fmt.Errorf("%w: an operand of %s has 8 bytes, not %d", ErrMerge, o.Name, len(operand))
	}
	return nil
}

// call turns a panic, and a result that no value may be, into errors.
func (o *Operator) call(dst, older, newer []byte) (merged []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: the operator %q panicked: %v", ErrMerge, o.Name, cause)
		}
	}()
	merged, err = o.Merge(dst, older, newer)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: the operator %q: %w", ErrMerge, o.Name, opaque{err})
	case len(merged) > base.MaxValueSize:
		return nil, fmt.Errorf("%w: %w", ErrMerge, base.TooLarge("value", int64(len(merged)), base.MaxValueSize))
	}
	return merged, nil
}

// opaque keeps an operator's error from passing for one of the store's, such as an absent key or
// a damaged table.
type opaque struct{ error }

func (o opaque) Is(target error) bool {
	for _, own := range [...]error{base.ErrNotFound, base.ErrCorrupt, base.ErrConflict, base.ErrClosed} {
		if errors.Is(target, own) {
			return false
		}
	}
	return errors.Is(o.error, target)
}

func (o opaque) As(target any) bool { return errors.As(o.error, target) }
