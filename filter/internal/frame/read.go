package frame

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

// A Format says how to read one kind of frame as a T.
type Format[T any] struct {
	Kind        Kind
	Fingerprint uint64 // what the frame must carry
	Params      int    // how many parameters the kind uses
	// Decode reads the whole body. Its checksum is not yet verified.
	Decode func(*Reader) (T, error)
}

// Read reads one frame and nothing past it. It sets *dst only on success.
func (f Format[T]) Read(dst *T, r io.Reader) (int64, error) {
	in := &Reader{r: r, end: headerSize}
	if err := in.open(f.Kind, f.Fingerprint, f.Params); err != nil {
		return in.n, err
	}
	value, err := f.Decode(in)
	if err == nil {
		err = in.close()
	}
	if err == nil {
		*dst = value
	}
	return in.n, err
}

// Unmarshal is Read for data that holds one frame and nothing else.
func (f Format[T]) Unmarshal(dst *T, data []byte) error {
	var value T
	r := bytes.NewReader(data)
	if _, err := f.Read(&value, r); err != nil {
		return err
	}
	if r.Len() > 0 {
		return Corruptf("%d bytes follow the filter", r.Len())
	}
	*dst = value
	return nil
}

// A Reader reads a frame's body.
type Reader struct {
	Header
	r      io.Reader
	n, end int64 // offsets in the frame: the next byte, and where reads stop
	sum    uint32
}

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	if r.n == r.end {
		return 0, io.EOF
	}
	n, err := r.r.Read(p[:min(int64(len(p)), r.end-r.n)])
	r.n += int64(n)
	r.sum = checksum(r.sum, p[:n])
	return n, err
}

// Len returns a number of bytes that are known to be there to read.
func (r *Reader) Len() int {
	if sized, ok := r.r.(interface{ Len() int }); ok {
		return int(min(int64(sized.Len()), r.end-r.n))
	}
	return 0
}

// Fill reads exactly len(p) bytes.
func (r *Reader) Fill(p []byte) error {
	_, err := io.ReadFull(r, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Corruptf("it is cut short after %d bytes", r.n)
	}
	return err
}

// BlockCount returns the size of a body that consists of whole units of
// blocks, in blocks.
func (r *Reader) BlockCount(unit int64) (int, error) {
	if r.Size%(unit*bloom.BlockSize) != 0 || r.Size/bloom.BlockSize > sizing.MaxBlocks {
		return 0, Corruptf("a body of %d bytes is not whole blocks within the size limit", r.Size)
	}
	return int(r.Size / bloom.BlockSize), nil
}

// Blocks reads n blocks. Its memory grows as data arrives, so a header that
// claims gigabytes costs nothing until they do.
func (r *Reader) Blocks(n int) ([]bloom.Block, error) {
	const trusted = 1 << 20 / bloom.BlockSize
	var blocks []bloom.Block
	for len(blocks) < n {
		// Sizes are n divided by a power of four, so the last step copies only a quarter of n.
		size := n
		for size > max(trusted, 5*len(blocks), r.Len()/bloom.BlockSize) {
			size /= 4
		}
		grown := bloom.Alloc(size)
		if err := r.Fill(bloom.Bytes(grown[copy(grown, blocks):])); err != nil {
			return nil, err
		}
		blocks = grown
	}
	return blocks, nil
}

// AllBlocks reads a body that consists of whole units of blocks.
func (r *Reader) AllBlocks(unit int64) ([]bloom.Block, error) {
	n, err := r.BlockCount(unit)
	if err != nil {
		return nil, err
	}
	return r.Blocks(n)
}

// Layout returns the layout whose k is the first parameter.
func (r *Reader) Layout() (*bloom.Layout, error) {
	k := r.Params[0]
	if k < 1 || k > bloom.MaxK {
		return nil, Corruptf("k is %d", k)
	}
	return bloom.LayoutFor(int(k)), nil
}

// Nested reads a frame that is part of the body of outer. The outer header has
// been accepted, so an inner frame of another version or kind can only be damage.
func (f Format[T]) Nested(dst *T, outer *Reader) error {
	_, err := f.Read(dst, outer)
	if errors.Is(err, ErrVersion) || errors.Is(err, ErrMismatch) {
		return Corruptf("a part of it does not belong (%v)", err)
	}
	return err
}

func (r *Reader) open(kind Kind, fingerprint uint64, params int) error {
	var head [headerSize]byte
	if err := r.Fill(head[:]); err != nil {
		return err
	}
	h, err := decodeHeader(head[:])
	if err != nil {
		return err
	}
	switch {
	case h.Kind != kind:
		return fmt.Errorf("%w: the encoding holds a %v filter, not a %v one", ErrMismatch, h.Kind, kind)
	case h.Fingerprint != fingerprint:
		return secretMismatch(h.Fingerprint, fingerprint)
	}
	for _, unused := range h.Params[params:] {
		if unused != 0 {
			return Corruptf("an unused parameter is %d", unused)
		}
	}
	r.Header = h
	r.end = headerSize + h.Size
	r.sum = binary.LittleEndian.Uint32(head[summedSize:])
	return nil
}

func secretMismatch(found, wanted uint64) error {
	switch {
	case wanted == 0:
		return fmt.Errorf("%w: the encoding is keyed, and loads only into a filter that was made with its secret", ErrMismatch)
	case found == 0:
		return fmt.Errorf("%w: the encoding is not keyed", ErrMismatch)
	}
	return fmt.Errorf("%w: the encoding was made with another secret", ErrMismatch)
}

func decodeHeader(b []byte) (Header, error) {
	le := binary.LittleEndian
	h := Header{Kind: Kind(le.Uint16(b[6:])), Fingerprint: le.Uint64(b[8:]), Size: int64(le.Uint64(b[16:]))}
	for i := range h.Params {
		h.Params[i] = le.Uint64(b[24+8*i:])
	}
	switch v := le.Uint16(b[4:]); {
	case string(b[:len(magic)]) != magic:
		return h, Corruptf("it does not start with %q", magic)
	case le.Uint32(b[summedSize:]) != checksum(0, b[:summedSize]):
		return h, Corruptf("the header fails its checksum")
	case v > version:
		return h, fmt.Errorf("%w: format %d, and this library reads %d", ErrVersion, v, version)
	case v == 0 || h.Kind == 0 || h.Size <= 0 || h.Size > 1<<62 || le.Uint32(b[56:]) != 0:
		return h, Corruptf("the header has a field out of range")
	case !h.Kind.known():
		return h, fmt.Errorf("%w: unknown %v", ErrVersion, h.Kind)
	}
	return h, nil
}

func (r *Reader) close() error {
	if r.n != r.end {
		return Corruptf("%d bytes of the body are left over", r.end-r.n)
	}
	want := r.sum
	r.end += sumSize
	var got [sumSize]byte
	if err := r.Fill(got[:]); err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(got[:]) != want {
		return Corruptf("the body fails its checksum")
	}
	return nil
}
