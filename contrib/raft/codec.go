package winnowraft

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/winnow/winnow"
)

var errMalformed = fmt.Errorf("winnowraft: malformed record: %w", winnow.ErrCorrupt)

func appendBytes(dst, b []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}

func appendText[S ~string](dst []byte, s S) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendFlag(dst []byte, set bool) []byte {
	if set {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// appendTime writes 0 for the zero time, or else 1 + the nanoseconds and then the Unix seconds.
func appendTime(dst []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(dst, 0)
	}
	dst = binary.AppendUvarint(dst, 1+uint64(t.Nanosecond()))
	return binary.AppendUvarint(dst, uint64(t.Unix()))
}

// A decoder takes fields off a record. After a fault it has nothing left, and err is set.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail() {
	d.rest = nil
	d.err = cmp.Or(d.err, errMalformed)
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// bytes returns a part of the record, or nil for an empty field.
func (d *decoder) bytes() (b []byte) {
	if n := d.number(); n > uint64(len(d.rest)) {
		d.fail()
	} else if n > 0 {
		b, d.rest = d.rest[:n:n], d.rest[n:]
	}
	return b
}

func (d *decoder) text() string { return string(d.bytes()) }

func (d *decoder) flag() bool { return d.number() != 0 }

func (d *decoder) header(h header) {
	if err := h.check(d.rest); err != nil {
		d.rest, d.err = nil, cmp.Or(d.err, err)
		return
	}
	d.rest = d.rest[len(h):]
}

func (d *decoder) time() time.Time {
	nanos := d.number()
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(int64(d.number()), int64(nanos-1))
}

// finish returns the first error. Bytes left over are an error too.
func (d *decoder) finish() error {
	if len(d.rest) > 0 {
		d.fail()
	}
	return d.err
}

// A header opens a record: a name, and then a byte for the format's version.
type header string

// check returns ErrVersion if b opens with a later version of h, and ErrCorrupt unless with h.
func (h header) check(b []byte) error {
	name := len(h) - 1
	switch {
	case len(b) < len(h) || header(b[:name]) != h[:name] || b[name] < h[name]:
		return errMalformed
	case b[name] > h[name]:
		return fmt.Errorf("winnowraft: format %d: %w", b[name], winnow.ErrVersion)
	}
	return nil
}
