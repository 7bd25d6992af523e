package cli

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/winnow/winnow/internal/manifest"
)

const (
	ownerAccess fs.FileMode = 0o600
	groupAccess fs.FileMode = 0o060
	otherAccess fs.FileMode = 0o006
)

// An access says who may use a new file.
type access struct {
	perm  fs.FileMode
	group int // the one that perm is meant for
}

// storeAccess returns the access for a file that holds the data of the store in
// dir: only those who can reach and read its manifest may read the copy.
func storeAccess(dir string) (access, error) {
	directory, err := os.Stat(dir)
	if err != nil {
		return access{}, err
	}
	file, err := os.Stat(filepath.Join(dir, manifest.FileName))
	if err != nil {
		return access{}, err
	}
	a := access{file.Mode()&(groupAccess|otherAccess) | ownerAccess, groupOf(file)}
	search := directory.Mode() & 0o011
	return a.within(access{search<<2 | search<<1 | ownerAccess, groupOf(directory)}), nil
}

// within returns what both a and b allow.
func (a access) within(b access) access {
	return access{a.perm & b.permFor(a.group), a.group}
}

// permFor returns the permissions for a file of some group. The members of
// another group than a's get what all others get.
func (a access) permFor(group int) fs.FileMode {
	if group == a.group {
		return a.perm
	}
	return a.perm&^groupAccess | a.perm&(a.perm&otherAccess<<3)
}

// create makes a new file. Its group shows only once it exists, and whoever has
// opened it by then keeps their access, so a file that is too open is made again.
func (a access) create(dir *os.Root, name string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	f, err := dir.OpenFile(name, flags, a.perm)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && a.permFor(groupOf(info)) == a.perm {
		return f, nil
	}
	_ = f.Close() // it is empty
	if err == nil {
		err = dir.Remove(name)
	}
	if err != nil {
		return nil, err
	}
	return dir.OpenFile(name, flags, a.permFor(groupOf(info)))
}
