package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

var errBinaryOnTerminal = errors.New("a backup is binary; name a file, or redirect the output")

// A destination is where an export or a backup goes.
type destination struct {
	path      string // or standardStream
	store     string // the directory that the data comes from
	overwrite bool
	binary    bool // a terminal is refused
}

// produce runs write, with progress, and returns how many bytes it wrote. A
// file appears whole and durable, or not at all.
func (a *app) produce(label string, to destination, write func(io.Writer) error) (size int64, err error) {
	var stream *output // nil for a file
	if isStandardOutput(to.path) {
		stream = a.stdout
	} else if device, err := openDevice(to.path); err != nil {
		return 0, err
	} else if device != nil {
		defer device.Close()
		stream = newOutput(device, isTerminal(device))
	}
	work := func(m *meter) error {
		defer func() { size = m.bytes.Load() }()
		metered := func(w io.Writer) error { return write(io.MultiWriter(w, m)) }
		if stream == nil {
			return to.writeFile(metered)
		}
		return cmp.Or(metered(stream), stream.flush())
	}
	switch {
	case stream == nil || !stream.terminal:
		err = a.metering(label, someBytes, work)
	case to.binary:
		err = errBinaryOnTerminal
	default: // a progress line would run into the text
		err = work(new(meter))
	}
	return size, err
}

// isStandardOutput also knows a name such as /dev/stdout, which leads to a regular
// file when the shell has redirected the output.
func isStandardOutput(path string) bool {
	if path == standardStream {
		return true
	}
	named, err := os.Stat(path)
	if err != nil {
		return false
	}
	stdout, err := os.Stdout.Stat()
	return err == nil && os.SameFile(named, stdout)
}

// openDevice opens a pipe or device, which must not be replaced. It returns
// nil for a regular file or an unused name.
func openDevice(path string) (*os.File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a directory; name a file", path)
	case info.Mode().IsRegular():
		return nil, nil
	}
	return os.OpenFile(path, os.O_WRONLY, 0)
}

// writeFile makes a file that is no more open than the store, or than the file it replaces.
func (d destination) writeFile(write func(io.Writer) error) error {
	allowed, err := storeAccess(d.store)
	if err != nil {
		return err
	}
	path := d.path
	if info, err := os.Stat(path); err == nil {
		if !d.overwrite {
			return fileExists(path)
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		allowed = allowed.within(access{info.Mode(), groupOf(info)})
	}
	return replaceFile(path, allowed, d.overwrite, write)
}

func fileExists(path string) error { return fmt.Errorf("%s exists; give --force to replace it", path) }

func replaceFile(path string, allowed access, overwrite bool, write func(io.Writer) error) error {
	p, err := newPartial(path)
	if err != nil {
		return err
	}
	defer p.close()
	f, err := allowed.create(p.parent, p.temp)
	if err != nil {
		return cannotCreate(path, err)
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err = p.publish(overwrite); errors.Is(err, fs.ErrExist) {
		return fileExists(path)
	}
	return err
}
