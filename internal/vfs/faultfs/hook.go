package faultfs

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// Kind says which method an operation is a call of.
type Kind string

// The kinds of operation. OpenWritable is an OpOpen. Of a Dir, Exclude is an OpLock,
// LinkFrom an OpLink and Close an OpClose.
const (
	OpCreate      Kind = "create"
	OpOpen        Kind = "open"
	OpRemove      Kind = "remove"
	OpRename      Kind = "rename"
	OpLink        Kind = "link"
	OpMkdir       Kind = "mkdir"
	OpList        Kind = "list"
	OpStat        Kind = "stat"
	OpSyncDir     Kind = "syncdir"
	OpLock        Kind = "lock"
	OpUnlock      Kind = "unlock"
	OpHold        Kind = "hold"
	OpSpace       Kind = "space"
	OpRead        Kind = "read"
	OpWrite       Kind = "write"
	OpSize        Kind = "size"
	OpTruncate    Kind = "truncate"
	OpReserve     Kind = "reserve"
	OpSync        Kind = "sync"
	OpStartSync   Kind = "startsync"
	OpMap         Kind = "map"
	OpMapWritable Kind = "mapwritable"
	OpUnmap       Kind = "unmap"
	OpClose       Kind = "close"
)

// Mutates reports whether the kind can change what a crash leaves behind.
func (k Kind) Mutates() bool {
	switch k {
	case OpCreate, OpRemove, OpRename, OpLink, OpMkdir, OpSyncDir, OpLock,
		OpWrite, OpTruncate, OpReserve, OpSync:
		return true
	}
	return false
}

// Op is an operation that is about to happen.
type Op struct {
	Index    int64 // counts an Injector's operations from 0
	Kind     Kind
	Name     string // of an open file, the name it was opened under
	NewName  string // for OpRename and OpLink
	Off, Len int64  // the range, if there is one; OpTruncate has the new size in Off
}

func (op Op) String() string {
	s := fmt.Sprintf("#%d %s %s", op.Index, op.Kind, op.Name)
	if op.NewName != "" {
		s += " to " + op.NewName
	}
	if op.Off != 0 || op.Len != 0 {
		s += fmt.Sprintf(" at %d+%d", op.Off, op.Len)
	}
	return s
}

// Hook runs before each operation, on the caller's goroutine and under no lock
// of this package, so it may block or take an image, and runs concurrently with
// itself. If it returns an error, the operation fails with that cause and does
// not happen, with these exceptions:
//
//   - OpClose, OpUnlock and OpUnmap release their resource all the same.
//   - OpWrite writes the first half of its bytes if the error is from Short.
//   - OpSync on a Disk leaves the dirty pages clean but not durable, as Linux
//     does: reads see them and a retry succeeds, yet a power loss can take them.
//   - OpStartSync has no way to report the error.
type Hook func(Op) error

// Short marks err so that a write it fails has written half of its bytes.
func Short(err error) error { return shortWrite{err} }

type shortWrite struct{ error }

func (s shortWrite) Unwrap() error { return s.error }

// Match selects operations.
type Match func(Op) bool

// From selects the operation with the given index and all later ones.
func From(index int64) Match { return func(op Op) bool { return op.Index >= index } }

// On selects operations of the given kinds, or of any if none is given, on files
// whose base name, old or new, matches a filepath.Match pattern.
func On(pattern string, kinds ...Kind) Match {
	return func(op Op) bool {
		return (len(kinds) == 0 || slices.Contains(kinds, op.Kind)) &&
			(matches(pattern, op.Name) || op.NewName != "" && matches(pattern, op.NewName))
	}
}

// And selects what both m and other select.
func (m Match) And(other Match) Match { return func(op Op) bool { return m(op) && other(op) } }

// FailAlways fails every selected operation with err.
func FailAlways(m Match, err error) Hook {
	return func(op Op) error {
		if m(op) {
			return err
		}
		return nil
	}
}

// FailOnce fails the first selected operation with err.
func FailOnce(m Match, err error) Hook {
	var fired atomic.Bool
	return FailAlways(m.And(func(Op) bool { return !fired.Swap(true) }), err)
}
