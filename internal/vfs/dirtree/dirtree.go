// Package dirtree is the directory structure of a file system in memory. It
// knows names and leaves what a file holds to its user.
package dirtree

import (
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Node is a file or a directory. Exactly one of its fields is non-nil.
type Node[F any] struct {
	File    *F
	Entries map[string]*Node[F]
}

// NewDir returns an empty directory.
func NewDir[F any]() *Node[F] { return &Node[F]{Entries: map[string]*Node[F]{}} }

// Slot is a name in a directory.
type Slot[F any] struct {
	Dir  *Node[F]
	Name string
}

func (s Slot[F]) node() *Node[F] { return s.Dir.Entries[s.Name] }

// Edit points a slot at a node, or empties it if Node is nil.
type Edit[F any] struct {
	Slot[F]
	Node *Node[F]
}

// Apply makes the edit in entries.
func (e Edit[F]) Apply(entries map[string]*Node[F]) {
	if e.Node == nil {
		delete(entries, e.Name)
	} else {
		entries[e.Name] = e.Node
	}
}

// Tree resolves paths, relative and absolute alike, from Root. Its errors are
// those of a POSIX file system. It is not safe for concurrent use.
type Tree[F any] struct {
	Root *Node[F]
	// Observe, if set, is given the edits of each operation that changes a name.
	Observe func([]Edit[F])
}

// Find returns the file or directory at name. Errors are reported under op.
func (t *Tree[F]) Find(op, name string) (*Node[F], error) {
	n, err := t.walk(split(name))
	return n, wrap(op, name, err)
}

// File returns the file at name.
func (t *Tree[F]) File(op, name string) (*F, error) {
	n, err := t.Find(op, name)
	if err != nil {
		return nil, err
	}
	if n.File == nil {
		return nil, wrap(op, name, syscall.EISDIR)
	}
	return n.File, nil
}

// Dir returns the directory at name.
func (t *Tree[F]) Dir(op, name string) (*Node[F], error) {
	n, err := t.Find(op, name)
	if err == nil && n.File != nil {
		return nil, wrap(op, name, syscall.ENOTDIR)
	}
	return n, err
}

// List returns the sorted names in dir.
func (t *Tree[F]) List(dir string) ([]string, error) {
	n, err := t.Dir("list", dir)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(n.Entries)), nil
}

// Create gives file a name that must be free.
func (t *Tree[F]) Create(name string, file *F) error {
	return wrap("create", name, t.add(name, &Node[F]{File: file}))
}

// Mkdir makes a directory.
func (t *Tree[F]) Mkdir(name string) error {
	return wrap("mkdir", name, t.add(name, NewDir[F]()))
}

// Link gives a file a second name.
func (t *Tree[F]) Link(oldName, newName string) error {
	file, err := t.File("link", oldName)
	if err != nil {
		return err
	}
	return wrap("link", newName, t.add(newName, &Node[F]{File: file}))
}

// Remove removes a file or an empty directory.
func (t *Tree[F]) Remove(name string) error {
	s, err := t.occupied(name)
	if err != nil {
		return wrap("remove", name, err)
	}
	if len(s.node().Entries) > 0 {
		return wrap("remove", name, syscall.ENOTEMPTY)
	}
	t.apply(Edit[F]{Slot: s})
	return nil
}

// Rename moves a file or directory. Like os.Rename, it never replaces a directory.
func (t *Tree[F]) Rename(oldName, newName string) error {
	from, err := t.occupied(oldName)
	if err != nil {
		return wrap("rename", oldName, err)
	}
	to, err := t.slot(newName)
	if err != nil {
		return wrap("rename", newName, err)
	}
	moved, replaced := from.node(), to.node()
	switch {
	case strings.HasPrefix(clean(newName), clean(oldName)+"/"):
		err = syscall.EINVAL
	case replaced != nil && replaced.File == nil:
		err = syscall.EEXIST
	case replaced != nil && moved.File == nil:
		err = syscall.ENOTDIR
	case replaced == nil || replaced.File != moved.File:
		t.apply(Edit[F]{Slot: from}, Edit[F]{Slot: to, Node: moved})
	}
	return wrap("rename", newName, err)
}

func (t *Tree[F]) add(name string, n *Node[F]) error {
	if _, err := t.walk(split(name)); err == nil {
		return syscall.EEXIST
	}
	s, err := t.slot(name)
	if err == nil {
		t.apply(Edit[F]{Slot: s, Node: n})
	}
	return err
}

func (t *Tree[F]) apply(edits ...Edit[F]) {
	for _, e := range edits {
		e.Apply(e.Dir.Entries)
	}
	if t.Observe != nil {
		t.Observe(edits)
	}
}

func (t *Tree[F]) occupied(name string) (Slot[F], error) {
	s, err := t.slot(name)
	if err == nil && s.node() == nil {
		err = syscall.ENOENT
	}
	return s, err
}

func (t *Tree[F]) slot(name string) (Slot[F], error) {
	parts := split(name)
	if len(parts) == 0 {
		return Slot[F]{}, syscall.EINVAL // the root is in no directory
	}
	last := len(parts) - 1
	dir, err := t.walk(parts[:last])
	if err == nil && dir.File != nil {
		err = syscall.ENOTDIR
	}
	return Slot[F]{Dir: dir, Name: parts[last]}, err
}

func (t *Tree[F]) walk(parts []string) (*Node[F], error) {
	n := t.Root
	for _, part := range parts {
		if n.File != nil {
			return nil, syscall.ENOTDIR
		}
		if n = n.Entries[part]; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

func clean(name string) string { return path.Clean("/" + filepath.ToSlash(name)) }

func split(name string) []string {
	if name = path.Clean(filepath.ToSlash(name)); name[0] == '.' || name[0] == '/' {
		name = clean(name)[1:]
	}
	if name == "" {
		return nil
	}
	return strings.Split(name, "/")
}

func wrap(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
