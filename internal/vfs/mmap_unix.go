//go:build unix

package vfs

import (
	"errors"
	"io"
	"math"
	"math/bits"

	"golang.org/x/sys/unix"
)

type osMapping struct {
	data []byte
	io.Closer
}

func (m *osMapping) Bytes() []byte { return m.data }

func (f *osFile) Map(n int64) (Mapping, error) {
	if bits.UintSize < 64 { // a store's tables would exhaust the address space
		return nil, errors.ErrUnsupported
	}
	return f.mmap(0, n, unix.PROT_READ)
}

func (f *osFile) mmap(off, n int64, prot int) (Mapping, error) {
	if n == 0 {
		return heapMapping(nil), nil
	}
	var data []byte
	err := control(f.file, "map", func(fd int) (err error) {
		if n < 0 || n > math.MaxInt || off%MapAlignment != 0 {
			return unix.EINVAL
		}
		data, err = unix.Mmap(fd, off, int(n), prot, unix.MAP_SHARED)
		if errors.Is(err, unix.ENODEV) { // this file system cannot map
			return errors.ErrUnsupported
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if prot == unix.PROT_READ { // a fault on a page that was evicted should read that page alone
		_ = unix.Madvise(data, unix.MADV_RANDOM)
	}
	name := f.file.Name()
	unmap := func() error { return pathError("unmap", name, unix.Munmap(data)) }
	return &osMapping{data: data, Closer: releaseOnce(unmap)}, nil
}
