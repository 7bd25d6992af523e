package textio

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow bounds the memory that a zstd stream can ask for. It is what
// the zstd command accepts by default.
const maxZstdWindow = 128 << 20

// unreadable lists containers that people mistake for text, with the way out.
var unreadable = []struct{ magic, advice string }{
	{"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save the sheet as CSV"},
	{"\xD0\xCF\x11\xE0\xA1\xB1", "an Office document; save the sheet as CSV"},
	{"\xFD7zXZ\x00", "compressed with xz; pipe it through xz -dc"},
	{"BZh91AY&SY", "compressed with bzip2; pipe it through bzip2 -dc"},
	{"\x04\x22\x4D\x18", "compressed with lz4; pipe it through lz4 -dc"},
	{"SQLite format 3\x00", "an SQLite database; export a table as CSV"},
	{"PAR1\x15", "a Parquet file; convert it to CSV or JSON Lines"},
}

// Decompress returns the content of r, unpacked if its first bytes say gzip or
// zstd. It refuses other well-known containers by name. Closing the result
// releases the decoder and leaves r open.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	src := bufio.NewReader(r)
	head, err := src.Peek(16)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, []byte("\x1F\x8B")):
		z, err := gzip.NewReader(src)
		if err != nil {
			return nil, unpackError("gzip", err)
		}
		return unpacker{z, "gzip"}, nil
	case isZstd(head):
		z, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, unpackError("zstd", err)
		}
		return unpacker{z.IOReadCloser(), "zstd"}, nil
	}
	for _, u := range unreadable {
		if bytes.HasPrefix(head, []byte(u.magic)) {
			return nil, errors.New("the file is " + u.advice)
		}
	}
	return io.NopCloser(src), nil
}

// isZstd accepts a frame, or the skippable frame that pzstd writes first.
func isZstd(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\x28\xB5\x2F\xFD")) ||
		len(head) >= 4 && head[0]&0xF0 == 0x50 && string(head[1:4]) == "\x2A\x4D\x18"
}

// unpacker names the compression in errors, which are cryptic without it.
type unpacker struct {
	io.ReadCloser
	name string
}

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = unpackError(u.name, err)
	}
	return n, err
}

func unpackError(name string, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("the %s data is cut short: %w", name, io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("unpacking %s data: %w", name, err)
}
