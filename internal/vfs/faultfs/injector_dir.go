package faultfs

import (
	"io"
	"path/filepath"
	"syscall"

	"github.com/winnow/winnow/internal/vfs"
)

type injectedDir struct {
	injectedFS
	io.Closer
	dir vfs.Dir
}

func (d *injectedDir) Path() string { return d.dir.Path() }

func (d *injectedDir) Exclude() error {
	return d.injector.do(Op{Kind: OpLock, Name: d.Path()}, d.dir.Exclude)
}

func (d *injectedDir) LinkFrom(src vfs.Dir, base string) error {
	op := Op{Kind: OpLink, Name: filepath.Join(src.Path(), base), NewName: filepath.Join(d.Path(), base)}
	return d.injector.do(op, func() error {
		from, ok := src.(*injectedDir)
		if !ok {
			return pathError("link", op.NewName, syscall.EXDEV)
		}
		return d.dir.LinkFrom(from.dir, base)
	})
}

func (d *injectedDir) Exists(name string) error {
	if err := d.injector.before(Op{Kind: OpStat, Name: name}); err != nil {
		return err
	}
	return d.dir.Exists(name)
}

func (d *injectedDir) Space() (free, total int64, err error) {
	if err := d.injector.before(Op{Kind: OpSpace, Name: d.Path()}); err != nil {
		return 0, 0, err
	}
	return d.dir.Space()
}
