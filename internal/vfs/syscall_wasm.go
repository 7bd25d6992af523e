package vfs

import (
	"io/fs"
	"os"
	"sync"
)

// DescriptorLimit returns how many files the process may have open. The host
// does not say, so this is a cautious number.
func DescriptorLimit() int { return 256 }

func openFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

func rename(oldName, newName string) error { return os.Rename(oldName, newName) }
func portable(err error) error             { return err }

func (f *osFile) Sync() error { return f.file.Sync() }

func syncDir(dir string) error { return syncOpened(os.Open(dir)) }

func (h *dirHandle) sync(rel string) error { return syncOpened(h.root.Open(rel)) }

func syncOpened(f *os.File, err error) error {
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// locks holds the locked files. WebAssembly has no file locks, so these exclude
// only other users in the same process.
var locks = struct {
	sync.Mutex
	held map[*os.File]fs.FileInfo
}{held: map[*os.File]fs.FileInfo{}}

func lock(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	locks.Lock()
	defer locks.Unlock()
	for _, other := range locks.held {
		if os.SameFile(info, other) {
			return pathError("lock", f.Name(), ErrLocked)
		}
	}
	locks.held[f] = info
	return nil
}

func unlock(f *os.File) error {
	locks.Lock()
	defer locks.Unlock()
	delete(locks.held, f)
	return nil
}
