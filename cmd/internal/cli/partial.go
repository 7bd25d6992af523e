package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/winnow/winnow/internal/vfs"
)

// A partial is a file or directory that is made under a temporary name, and
// gets its own when it is whole. It holds the parent directory open, so it
// renames and removes only its own work, wherever the parent is moved meanwhile.
type partial struct {
	parent     *os.Root
	name, temp string // in parent
}

func newPartial(path string) (*partial, error) {
	// Split does not clean, which would misplace a path with .. after a link.
	dir, name := filepath.Split(path)
	parent, err := os.OpenRoot(dir + ".")
	if err != nil {
		return nil, cannotCreate(path, err)
	}
	return &partial{parent: parent, name: name, temp: name + "." + rand.Text()[:8] + ".partial"}, nil
}

func cannotCreate(path string, err error) error {
	return fmt.Errorf("cannot create %s: %w", path, errors.Unwrap(err))
}

// publish gives the work its name, durably. Without overwrite it returns
// fs.ErrExist if something has taken the name meanwhile.
func (p *partial) publish(overwrite bool) error {
	if !overwrite {
		// A link never replaces, but directories and some file systems have none.
		if p.parent.Link(p.temp, p.name) == nil {
			return errors.Join(p.parent.Remove(p.temp), p.syncParent())
		}
		if _, err := p.parent.Lstat(p.name); err == nil {
			return fs.ErrExist
		}
	}
	if err := p.parent.Rename(p.temp, p.name); err != nil {
		return err
	}
	return p.syncParent()
}

func (p *partial) syncParent() error {
	if runtime.GOOS == "windows" { // it needs a special handle, and an open directory cannot move
		return vfs.OS.SyncDir(p.parent.Name())
	}
	dir, err := p.parent.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	// Some network file systems cannot sync a directory.
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// close removes the work unless it was published.
func (p *partial) close() {
	_ = p.parent.RemoveAll(p.temp) // the error that left it here is the one to tell
	_ = p.parent.Close()
}
