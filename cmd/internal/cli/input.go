package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// standardStream stands for standard input or output in place of a file's name.
const standardStream = "-"

// An input is a file or standard input. Cancelling its context ends a read.
type input struct {
	io.ReadCloser
	name  string
	size  int64       // or someBytes
	typed bool        // a person is typing it
	info  fs.FileInfo // nil unless it is a regular file
}

func (a *app) openInput(ctx context.Context, path string) (*input, error) {
	if path == standardStream {
		in := &input{ReadCloser: interruptible(ctx, io.NopCloser(a.stdin)), name: "standard input", size: someBytes, typed: a.stdinIsTerminal}
		if f, ok := a.stdin.(fs.File); ok {
			if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
				in.info = info
			}
		}
		return in, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory; the store comes first, then the file", path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if !info.Mode().IsRegular() {
		return &input{ReadCloser: interruptible(ctx, f), name: path, size: someBytes}, nil
	}
	return &input{ReadCloser: f, name: path, size: info.Size(), info: info}, nil
}

// storeMode returns the FileMode for a new store of the input's data, or 0 for the default.
func (in *input) storeMode() fs.FileMode {
	if in.info == nil {
		return 0
	}
	return in.info.Mode()&0o044 | ownerAccess
}

// through returns r, which reads the input, in a form that shows the mode of the input's file.
func (in *input) through(r io.Reader) io.Reader {
	if in.info == nil {
		return r
	}
	return describedReader{io.NopCloser(r), in.info}
}

// A describedReader is an fs.File.
type describedReader struct {
	io.ReadCloser
	info fs.FileInfo
}

func (r describedReader) Stat() (fs.FileInfo, error) { return r.info, nil }

// interruptible reads r on a goroutine of its own, because nothing can wake a
// read that waits for a terminal or an inherited pipe.
func interruptible(ctx context.Context, r io.ReadCloser) io.ReadCloser {
	pr, pw := io.Pipe()
	stop := context.AfterFunc(ctx, func() { pw.CloseWithError(ctx.Err()) })
	go func() {
		defer r.Close()
		defer stop()
		_, err := io.Copy(pw, r)
		pw.CloseWithError(err)
	}()
	return pr
}

// consume runs read over the input, with progress.
func (a *app) consume(label string, in *input, read func(io.Reader) error) error {
	if in.typed {
		a.report("Reading standard input; end it with Ctrl-D, or Ctrl-Z on Windows.")
		return read(in)
	}
	return a.metering(label, in.size, func(m *meter) error { return read(io.TeeReader(in, m)) })
}
