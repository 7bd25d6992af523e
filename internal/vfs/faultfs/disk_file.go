package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"syscall"

	"github.com/winnow/winnow/internal/vfs"
)

// maxFileSize turns a wild offset into an error instead of a huge allocation.
const maxFileSize = 16 << 30

type diskFile struct {
	disk     *Disk
	name     string
	inode    *inode
	writable bool
	closed   bool // guarded by Disk.mu
}

// do runs action under the disk's lock if the file is open and the range is sane.
func (f *diskFile) do(op string, off, n int64, action func(*inode) error) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	switch {
	case f.closed:
		return pathError(op, f.name, fs.ErrClosed)
	case off < 0 || n < 0:
		return pathError(op, f.name, syscall.EINVAL)
	}
	return action(f.inode)
}

// change is do for an action that needs a file open for writing, and may grow it
// to off+n bytes.
func (f *diskFile) change(op string, off, n int64, action func(*inode)) error {
	return f.do(op, off, n, func(in *inode) error {
		switch {
		case !f.writable:
			return pathError(op, f.name, syscall.EBADF)
		case off > maxFileSize-n:
			return pathError(op, f.name, syscall.EFBIG)
		case !f.disk.hasRoom(in, off+n):
			return pathError(op, f.name, syscall.ENOSPC)
		}
		action(in)
		return nil
	})
}

func (f *diskFile) ReadAt(p []byte, off int64) (n int, err error) {
	err = f.do("read", off, 0, func(in *inode) error {
		if n = in.read(p, off); n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *diskFile) WriteAt(p []byte, off int64) (n int, err error) {
	if len(p) == 0 {
		off = min(off, 0) // an empty write grows nothing, wherever it is
	}
	err = f.change("write", off, int64(len(p)), func(in *inode) {
		if n = len(p); n > 0 {
			in.write(p, off)
		}
	})
	return n, err
}

func (f *diskFile) Size() (size int64, err error) {
	err = f.do("stat", 0, 0, func(in *inode) error {
		size = in.data.size
		return nil
	})
	return size, err
}

func (f *diskFile) Truncate(size int64) error {
	return f.change("truncate", size, 0, func(in *inode) { in.resize(size) })
}

func (f *diskFile) Reserve(off, n int64) error {
	if !f.disk.opts.Reserve && !f.disk.opts.MapWritable {
		return errors.ErrUnsupported
	}
	return f.change("reserve", off, n, func(in *inode) { in.resize(max(in.data.size, off+n)) })
}

func (f *diskFile) Sync() error {
	if matches(f.disk.opts.IgnoreFileSync, f.name) {
		return f.writeBack(func(*content) {})
	}
	return f.writeBack((*content).sync)
}

func (f *diskFile) failSync() { _ = f.writeBack((*content).failSync) }

func (f *diskFile) writeBack(outcome func(*content)) error {
	return f.do("sync", 0, 0, func(in *inode) error {
		in.collect(0, in.data.size)
		outcome(in.own())
		return nil
	})
}

func (*diskFile) StartSync(_, _ int64) {}
func (*diskFile) AdviseRandom()        {}

func (f *diskFile) Map(n int64) (vfs.Mapping, error) { return f.mapRange(0, n, false) }

func (f *diskFile) MapWritable(off, n int64) (vfs.Mapping, error) {
	if !f.disk.opts.MapWritable || !f.writable {
		return nil, errors.ErrUnsupported
	}
	return f.mapRange(off, n, true)
}

func (f *diskFile) mapRange(off, n int64, writable bool) (m vfs.Mapping, err error) {
	err = f.do("map", off, n, func(in *inode) error {
		switch {
		case off%vfs.MapAlignment != 0:
			return pathError("map", f.name, syscall.EINVAL)
		case n > in.data.size-off:
			return errors.ErrUnsupported
		}
		m = in.mapView(f.disk, off, n, writable)
		return nil
	})
	return m, err
}

func (f *diskFile) Close() error {
	return f.do("close", 0, 0, func(in *inode) error {
		f.closed = true
		f.disk.release(in)
		return nil
	})
}
