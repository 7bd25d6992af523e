//go:build unix

package vfs

import (
	"errors"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// DescriptorLimit returns how many files the process may have open.
func DescriptorLimit() int {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return 256 // the lowest default in common use, that of macOS
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// openFile avoids os.OpenFile, which spends several system calls on offering
// each file to the network poller.
func openFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	var fd int
	err := uninterrupted(func() (err error) {
		fd, err = unix.Open(name, flag|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

func rename(oldName, newName string) error { return os.Rename(oldName, newName) }

func syncDir(dir string) error {
	f, err := openFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// lock uses flock, because an fcntl lock does not exclude its own process, and
// ends when any descriptor for the file is closed.
func lock(f *os.File) error {
	return control(f, "lock", func(fd int) error {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return ErrLocked
		}
		return err
	})
}

// unlock does not leave it to Close, since a child between fork and exec holds a
// copy of the descriptor, and with it the lock.
func unlock(f *os.File) error {
	return control(f, "unlock", func(fd int) error { return unix.Flock(fd, unix.LOCK_UN) })
}

func portable(err error) error { return err }

// control runs call on f's descriptor, which stays open meanwhile.
func control(f *os.File, op string, call func(fd int) error) error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	if conn.Control(func(fd uintptr) {
		err = uninterrupted(func() error { return call(int(fd)) })
	}) != nil {
		err = fs.ErrClosed
	}
	return pathError(op, f.Name(), err)
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
