package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/winnow/winnow/internal/vfs"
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

// produce runs write, with progress, and returns how many bytes it wrote. A
// file appears whole and durable, or not at all.
func (a *app) produce(label, path string, overwrite bool, write func(io.Writer) error) (size int64, err error) {
	if path == standardStream && a.stdout.terminal {
		return 0, write(a.stdout)
	}
	err = a.metering(label, someBytes, func(m *meter) error {
		defer func() { size = m.bytes.Load() }()
		metered := func(w io.Writer) error { return write(io.MultiWriter(w, m)) }
		if path != standardStream {
			return writeFile(path, overwrite, metered)
		}
		if err := metered(a.stdout); err != nil {
			return err
		}
		return a.stdout.flush()
	})
	return size, err
}

func writeFile(path string, overwrite bool, write func(io.Writer) error) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return replaceFile(path, 0o666, write)
	case err != nil:
		return err
	case info.IsDir():
		return fmt.Errorf("%s is a directory; name a file", path)
	case !info.Mode().IsRegular(): // a pipe or device must not be replaced
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	case !overwrite:
		return fmt.Errorf("%s exists; give --force to replace it", path)
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	return replaceFile(path, info.Mode().Perm(), write)
}

func replaceFile(path string, perm fs.FileMode, write func(io.Writer) error) error {
	f, err := os.OpenFile(partialName(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", path, errors.Unwrap(err))
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = publish(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // the first error is the one to tell
	}
	return err
}

// partialName returns an unused name beside path, for work that is not finished.
func partialName(path string) string {
	return filepath.Clean(path) + "." + rand.Text()[:8] + ".partial"
}

// publish gives finished work its name, durably.
func publish(partial, path string) error {
	if err := os.Rename(partial, path); err != nil {
		return err
	}
	return vfs.OS.SyncDir(filepath.Dir(partial))
}
