package blob

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/winnow/winnow/sstable"
)

// The options are constants that the library accepts, so the constructors cannot fail.
var (
	zstdEncoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(pieceSize), zstd.WithLowerEncoderMem(true))
		return e
	}}
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderMaxWindow(pieceSize))
		return d
	})
)

// appendPiece appends piece to dst, compressed and after its length.
func appendPiece(dst, piece []byte, method sstable.Compression) []byte {
	at := len(dst) + lengthSize
	dst = slices.Grow(dst, lengthSize+s2.MaxEncodedLen(len(piece)))[:at]
	if method == sstable.Zstd {
		e := zstdEncoders.Get().(*zstd.Encoder)
		dst = e.EncodeAll(piece, dst)
		zstdEncoders.Put(e)
	} else {
		dst = dst[:at+len(s2.Encode(dst[at:cap(dst)], piece))]
	}
	le.PutUint32(dst[at-lengthSize:], uint32(len(dst)-at))
	return dst
}

// decodePiece reports whether stored decodes to exactly the length of dst, which it fills.
func decodePiece(dst, stored []byte, method sstable.Compression) bool {
	if method == sstable.Zstd {
		out, err := zstdDecoder().DecodeAll(stored, dst[:0:len(dst)])
		if err != nil || len(out) != len(dst) {
			return false
		}
		if &out[0] != &dst[0] {
			copy(dst, out)
		}
		return true
	}
	if n, err := s2.DecodedLen(stored); err != nil || n != len(dst) {
		return false
	}
	_, err := s2.Decode(dst, stored)
	return err == nil
}
