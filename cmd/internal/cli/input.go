package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// standardStream stands for standard input or output in place of a file's name.
const standardStream = "-"

// An input is a file or standard input. Cancelling its context ends a read.
type input struct {
	io.ReadCloser
	name  string
	size  int64 // or someBytes
	typed bool  // a person is typing it
}

func (a *app) openInput(ctx context.Context, path string) (*input, error) {
	if path == standardStream {
		return &input{interruptible(ctx, io.NopCloser(a.stdin)), "standard input", someBytes, a.stdinIsTerminal}, nil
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
	return &input{ReadCloser: f, name: path, size: info.Size()}, nil
}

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
