// Package frame is the envelope in which every kind of filter is encoded.
//
//	offset  size
//	     0     4  "WNBF"
//	     4     2  version
//	     6     2  kind
//	     8     8  fingerprint of the secret; 0 means XXH64 with seed 0
//	    16     8  n, the size of the body
//	    24    32  four parameters, which the kind defines; unused ones are 0
//	    56     4  0
//	    60     4  CRC-32C of bytes 0 to 59
//	    64     n  body
//	  64+n     4  CRC-32C of bytes 0 to 59 and the body
//
// Numbers are little-endian. Every version keeps the magic, the version and the
// header's checksum where they are, so damage is told from a newer format.
package frame

import (
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/winnow/winnow/filter/internal/sizing"
)

// These errors are exported by package filter.
var (
	ErrCorrupt  = errors.New("filter: corrupt encoding")
	ErrVersion  = errors.New("filter: encoding from a newer version")
	ErrMismatch = errors.New("filter: mismatched filters")
)

// Corruptf returns an ErrCorrupt with a reason.
func Corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

const (
	magic      = "WNBF"
	version    = 1
	headerSize = 64
	sumSize    = 4
	summedSize = headerSize - sumSize

	// Overhead is the size of a frame less its body.
	Overhead = headerSize + sumSize
)

func checksum(sum uint32, p []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), p)
}

// A Kind says what a frame holds.
type Kind uint16

// The numbers are part of the format.
const (
	Blocked Kind = 1 + iota
	Scalable
	Rotating
	Counting
	Cuckoo
	Classic
	Fuse
)

var kindNames = [...]string{"blocked", "scalable", "rotating", "counting", "cuckoo", "classic", "fuse"}

func (k Kind) known() bool { return k >= Blocked && int(k) <= len(kindNames) }

func (k Kind) String() string {
	if !k.known() {
		return fmt.Sprintf("kind %d", uint16(k))
	}
	return kindNames[k-1]
}

// Params are the numbers that a kind needs beside its body.
type Params [4]uint64

// A Header describes a frame.
type Header struct {
	Kind        Kind
	Fingerprint uint64
	Size        int64 // of the body
	Params      Params
}

// ErrNil reports a merge with a nil filter.
var ErrNil = fmt.Errorf("%w: the other filter is nil", sizing.ErrInvalid)

// Alike returns an ErrMismatch unless the filters with these headers place every key alike.
func Alike(a, b Header) error {
	switch {
	case a.Size != b.Size:
		return fmt.Errorf("%w: sizes of %d and %d bytes", ErrMismatch, a.Size, b.Size)
	case a.Params != b.Params:
		return fmt.Errorf("%w: they were made for different rates", ErrMismatch)
	case a.Fingerprint != b.Fingerprint:
		return fmt.Errorf("%w: they do not share a secret", ErrMismatch)
	}
	return nil
}
