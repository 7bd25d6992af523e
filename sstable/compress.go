package sstable

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/winnow/winnow/internal/base"
)

// Compression is a way to store data blocks. A stored block is its payload, this
// byte and a trailer.
type Compression uint8

// The values are stored in files.
const (
	None Compression = iota
	S2
	Zstd

	// columnar is the method of a columnBlock, which is stored as it is.
	columnar
)

func (c Compression) isVerbatim() bool { return c == None || c == columnar }

// maxDecoded is more than the largest block: one entry at the limits.
const maxDecoded = base.MaxValueSize + 4*base.MaxKeySize

// The options are constants that the library accepts, so the constructors cannot fail.
var (
	zstdEncoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true))
		return e
	}}
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxDecoded))
		return d
	})
)

// compress appends block's payload and method to dst. A block that would shrink by
// less than a sixteenth is stored raw.
func (c Compression) compress(dst, block []byte) []byte {
	at := len(dst)
	switch c {
	case S2:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(block))+1+checksumSize)
		dst = dst[:at+len(s2.Encode(dst[at:cap(dst)], block))]
	case Zstd:
		e := zstdEncoders.Get().(*zstd.Encoder)
		dst = e.EncodeAll(block, dst)
		zstdEncoders.Put(e)
	}
	if c == None || len(dst)-at >= len(block)-len(block)/16 {
		dst, c = append(dst[:at], block...), None
	}
	return append(dst, byte(c))
}

// decompress returns in buf's memory the block that is stored, followed by its method, or nil.
func decompress(buf, stored []byte) []byte {
	if len(stored) == 0 {
		return nil
	}
	var err error
	payload, method := stored[:len(stored)-1], stored[len(stored)-1]
	switch Compression(method) {
	case None, columnar:
		buf = append(slices.Grow(buf[:0], len(stored)+blockSlack), payload...)
	case S2:
		n, lenErr := s2.DecodedLen(payload)
		if lenErr != nil || n > maxDecoded {
			return nil
		}
		buf, err = s2.Decode(slices.Grow(buf[:0], n+1)[:n], payload)
	case Zstd:
		buf, err = zstdDecoder().DecodeAll(payload, buf[:0])
	default:
		return nil
	}
	if err != nil {
		return nil
	}
	return append(buf, method)
}
