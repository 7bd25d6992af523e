package base

import (
	"errors"
	"fmt"
)

// The errors that the root package exports and documents.
var (
	ErrNotFound = errors.New("winnow: key not found")
	ErrClosed   = errors.New("winnow: already closed")
	ErrLocked   = errors.New("winnow: store is locked")
	ErrReadOnly = errors.New("winnow: store is read-only")
	ErrTooLarge = errors.New("winnow: too large")
	ErrCorrupt  = errors.New("winnow: damaged data")
	ErrVersion  = errors.New("winnow: format is newer than this library")
	ErrGap      = errors.New("winnow: gap in the change feed")
	ErrConflict = errors.New("winnow: transaction conflict")
)

// Corrupt returns an ErrCorrupt that says where the damage is.
func Corrupt(file string, offset int64, what string) error {
	return fmt.Errorf("%w in %s at offset %d: %s", ErrCorrupt, file, offset, what)
}

// CheckVersion returns an ErrVersion if file's format is too new to read.
func CheckVersion(file string, version uint32) error {
	if version > FormatVersion {
		return fmt.Errorf("%w: %s has format %d, and this library reads up to %d",
			ErrVersion, file, version, FormatVersion)
	}
	return nil
}

// CheckLimits returns an ErrTooLarge if an operation breaks a limit.
func CheckLimits(op *Entry) error {
	switch {
	case len(op.Key) > MaxKeySize:
		return TooLarge("key", int64(len(op.Key)), MaxKeySize)
	case op.Kind == KindDeleteRange && len(op.Value) > MaxKeySize:
		return TooLarge("key", int64(len(op.Value)), MaxKeySize)
	case len(op.Value) > MaxValueSize:
		return TooLarge("value", int64(len(op.Value)), MaxValueSize)
	}
	return nil
}

// TooLarge returns an ErrTooLarge that names the limit.
func TooLarge(what string, size, limit int64) error {
	return fmt.Errorf("%w: a %s of %d bytes, where the limit is %d", ErrTooLarge, what, size, limit)
}
