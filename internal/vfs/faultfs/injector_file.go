package faultfs

import (
	"errors"
	"io"
	"sync"

	"github.com/winnow/winnow/internal/vfs"
)

type injectedFile struct {
	io.Closer
	injector *Injector
	inner    vfs.File
	name     string
}

func (f *injectedFile) before(kind Kind, off, n int64) error {
	return f.injector.before(Op{Kind: kind, Name: f.name, Off: off, Len: n})
}

func (f *injectedFile) ReadAt(p []byte, off int64) (n int, err error) {
	if err = f.before(OpRead, off, int64(len(p))); err == nil {
		n, err = f.inner.ReadAt(p, off)
	}
	j := f.injector
	j.locked(func() {
		was := j.reads[f.name]
		j.reads[f.name] = Reads{Calls: was.Calls + 1, Bytes: was.Bytes + int64(n)}
	})
	return n, err
}

func (f *injectedFile) WriteAt(p []byte, off int64) (int, error) {
	f.injector.show(f.name, p)
	injected := f.before(OpWrite, off, int64(len(p)))
	if injected == nil {
		return f.inner.WriteAt(p, off)
	}
	if _, short := errors.AsType[shortWrite](injected); !short {
		return 0, injected
	}
	n, err := f.inner.WriteAt(p[:len(p)/2], off)
	return n, errors.Join(injected, err)
}

func (f *injectedFile) Size() (int64, error) {
	if err := f.before(OpSize, 0, 0); err != nil {
		return 0, err
	}
	return f.inner.Size()
}

func (f *injectedFile) Truncate(size int64) error {
	if err := f.before(OpTruncate, size, 0); err != nil {
		return err
	}
	return f.inner.Truncate(size)
}

func (f *injectedFile) Reserve(off, n int64) error {
	if err := f.before(OpReserve, off, n); err != nil {
		return err
	}
	return f.inner.Reserve(off, n)
}

func (f *injectedFile) Sync() error {
	if err := f.before(OpSync, 0, 0); err != nil {
		f.failSync()
		return err
	}
	return f.inner.Sync()
}

// failSync passes the failure down, through any other Injector, to a Disk.
func (f *injectedFile) failSync() {
	if inner, ok := f.inner.(interface{ failSync() }); ok {
		inner.failSync()
	}
}

func (f *injectedFile) AdviseRandom() { f.inner.AdviseRandom() }

func (f *injectedFile) StartSync(off, n int64) {
	if f.before(OpStartSync, off, n) == nil {
		f.inner.StartSync(off, n)
	}
}

func (f *injectedFile) Map(n int64) (vfs.Mapping, error) {
	var hidden bool
	f.injector.locked(func() { hidden = f.injector.hideMap })
	if hidden {
		return nil, errors.ErrUnsupported
	}
	if err := f.before(OpMap, 0, n); err != nil {
		return nil, err
	}
	return f.track(f.inner.Map(n))
}

func (f *injectedFile) MapWritable(off, n int64) (vfs.Mapping, error) {
	if err := f.before(OpMapWritable, off, n); err != nil {
		return nil, err
	}
	m, err := f.track(f.inner.MapWritable(off, n))
	if err != nil {
		return nil, err
	}
	show := sync.OnceFunc(func() { f.injector.show(f.name, m.Bytes()) })
	return &injectedMapping{m, func() error {
		show()
		return m.Close()
	}}, nil
}

func (f *injectedFile) track(m vfs.Mapping, err error) (vfs.Mapping, error) {
	if err != nil {
		return nil, err
	}
	j := f.injector
	j.locked(func() { j.stats.Mappings++ })
	return &injectedMapping{m, j.release(Op{Kind: OpUnmap, Name: f.name}, m, &j.stats.Mappings)}, nil
}

type injectedMapping struct {
	vfs.Mapping
	unmap closerFunc
}

func (m *injectedMapping) Close() error { return m.unmap() }
