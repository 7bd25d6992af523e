package dirtree

import (
	"io/fs"
	"path"
	"time"
)

// Stat describes the node at name, and asks size for the length of a file.
func (t *Tree[F]) Stat(name string, size func(*F) int64) (fs.FileInfo, error) {
	n, err := t.Find("stat", name)
	if err != nil {
		return nil, err
	}
	base := path.Base(clean(name))
	if n.File == nil {
		return info{name: base, mode: fs.ModeDir | 0o755}, nil
	}
	return info{name: base, mode: 0o644, size: size(n.File)}, nil
}

type info struct {
	name string
	mode fs.FileMode
	size int64
}

func (i info) Name() string       { return i.name }
func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.mode }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.mode.IsDir() }
func (i info) Sys() any           { return nil }
