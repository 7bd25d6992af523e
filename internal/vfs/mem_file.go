package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"sync"
	"sync/atomic"
	"syscall"
)

// maxMemFile keeps a length, doubled, within what make accepts.
const maxMemFile = min(1<<40, math.MaxInt/2)

// memData is the content of a file, shared by all its names and handles.
type memData struct {
	locked bool // guarded by Mem.mu

	mu  sync.RWMutex
	buf []byte // zero from its length to its capacity
}

func (d *memData) size() int64 {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return int64(len(d.buf))
}

// resize needs mu. Doubling keeps the cost of appending linear.
func (d *memData) resize(size int) {
	if size > cap(d.buf) {
		d.buf = append(make([]byte, 0, max(size, 2*len(d.buf))), d.buf...)
	} else if size < len(d.buf) {
		clear(d.buf[size:])
	}
	d.buf = d.buf[:size]
}

// trim gives back the spare capacity of a file that will grow no more.
func (d *memData) trim() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if cap(d.buf)-len(d.buf) > len(d.buf)/8 {
		d.buf = bytes.Clone(d.buf)
	}
}

type memFile struct {
	name     string
	data     *memData
	writable bool
	closed   atomic.Bool
}

func (f *memFile) check(op string, off int64) error {
	switch {
	case f.closed.Load():
		return pathError(op, f.name, fs.ErrClosed)
	case off < 0:
		return pathError(op, f.name, syscall.EINVAL)
	}
	return nil
}

func (f *memFile) checkWrite(op string, off int64, n int) error {
	switch err := f.check(op, off); {
	case err != nil:
		return err
	case !f.writable:
		return pathError(op, f.name, syscall.EBADF)
	case off > maxMemFile-int64(n):
		return pathError(op, f.name, syscall.EFBIG)
	}
	return nil
}

func (f *memFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.check("read", off); err != nil {
		return 0, err
	}
	d := f.data
	d.mu.RLock()
	defer d.mu.RUnlock()
	n := copy(p, d.buf[min(off, int64(len(d.buf))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *memFile) WriteAt(p []byte, off int64) (int, error) {
	if err := f.checkWrite("write", off, len(p)); err != nil || len(p) == 0 {
		return 0, err
	}
	d := f.data
	d.mu.Lock()
	defer d.mu.Unlock()
	d.resize(max(len(d.buf), int(off)+len(p)))
	return copy(d.buf[off:], p), nil
}

func (f *memFile) Truncate(size int64) error {
	if err := f.checkWrite("truncate", size, 0); err != nil {
		return err
	}
	f.data.mu.Lock()
	defer f.data.mu.Unlock()
	f.data.resize(int(size))
	return nil
}

func (f *memFile) Size() (int64, error) {
	if err := f.check("stat", 0); err != nil {
		return 0, err
	}
	return f.data.size(), nil
}

// Map lends the file's own bytes. They stop following a file that grows.
func (f *memFile) Map(n int64) (Mapping, error) {
	if err := f.check("map", n); err != nil {
		return nil, err
	}
	d := f.data
	d.mu.RLock()
	defer d.mu.RUnlock()
	if n > int64(len(d.buf)) {
		return nil, errors.ErrUnsupported
	}
	return heapMapping(d.buf[:n:n]), nil
}

func (f *memFile) Close() error {
	if f.closed.Swap(true) {
		return pathError("close", f.name, fs.ErrClosed)
	}
	if f.writable {
		f.data.trim()
	}
	return nil
}

func (f *memFile) Sync() error                           { return f.check("sync", 0) }
func (*memFile) AdviseRandom()                           {}
func (*memFile) StartSync(_, _ int64)                    {}
func (*memFile) Reserve(_, _ int64) error                { return errors.ErrUnsupported }
func (*memFile) MapWritable(_, _ int64) (Mapping, error) { return nil, errors.ErrUnsupported }

// heapMapping is a Mapping of memory that the garbage collector owns.
type heapMapping []byte

func (m heapMapping) Bytes() []byte     { return m }
func (heapMapping) Resident(int) uint64 { return math.MaxUint64 }
func (heapMapping) StartRead(int)       {}
func (heapMapping) Close() error        { return nil }
