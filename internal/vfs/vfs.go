// Package vfs is the only way by which the store touches a file system. It has
// the real one, OS, and one in memory, Mem. Package faultfs adds those that crash
// and fail, for tests.
package vfs

import (
	"errors"
	"io"
	"io/fs"
)

// ErrLocked is returned by FS.Lock and Dir.Exclude when the lock has another
// holder, in this process or another.
var ErrLocked = errors.New("locked by another user of the store")

// FS is a file system. Names are paths in the form of path/filepath. Errors wrap
// their cause, so fs.ErrNotExist, fs.ErrExist and errno values work with errors.Is.
type FS interface {
	// Create makes a new file for reading and writing. It fails if name exists.
	Create(name string) (File, error)
	// Open opens a file for reading. The file stays readable if it is then
	// removed or replaced.
	Open(name string) (File, error)
	// OpenWritable opens an existing file for reading and writing.
	OpenWritable(name string) (File, error)
	// Remove removes a file or an empty directory.
	Remove(name string) error
	// Rename atomically moves a file, replacing any file at newName.
	Rename(oldName, newName string) error
	// Link gives a file a second name, or fails where there are no hard links.
	Link(oldName, newName string) error
	// Mkdir makes one directory. It fails with fs.ErrExist if name exists.
	Mkdir(name string) error
	// List returns the sorted names, without the directory, of dir's entries.
	List(dir string) ([]string, error)
	// Stat describes a file or directory.
	Stat(name string) (fs.FileInfo, error)
	// SyncDir makes the creations, renames and removals in dir durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock on name, creating an empty file if need be and
	// never changing one that exists. It does not wait. The lock ends with the process.
	Lock(name string) (io.Closer, error)
	// WithMode returns the same file system, on which new files get the permission
	// bits perm, and new directories perm plus search permission wherever perm has
	// read permission, both less the umask. One without permissions returns itself.
	WithMode(perm fs.FileMode) FS
	// Hold opens a directory. The Dir inherits the mode.
	Hold(dir string) (Dir, error)
}

// Dir is an FS confined to one directory, which it goes on reaching wherever that
// is moved, and whatever the working directory. The exceptions to the first are
// file systems in memory and JavaScript hosts, which know a directory by its path.
//
// Names are still filepath.Join(Path(), base), for error messages, and may lead
// into subdirectories. List, Stat, SyncDir and Hold also take Path() itself. Any
// other name is an error.
//
// Files, locks and other Dirs that came from a Dir outlive it. The result of
// WithMode does not. After Close, operations fail with fs.ErrClosed.
type Dir interface {
	FS
	io.Closer
	// Path returns the name that was given to Hold.
	Path() string
	// Exclude locks the directory itself until Close, without waiting. It fails with
	// ErrLocked if another Dir, in any process, has the lock. Where a directory cannot
	// be locked, as on NFS, Windows and WebAssembly, it does nothing.
	Exclude() error
	// LinkFrom hard-links the file that src has under base into this directory, under
	// the same name. It fails across volumes, and across kinds of FS.
	LinkFrom(src Dir, base string) error
	// Exists returns the error that Stat would, without asking for the file's times. Once Linux has
	// shown those, the next write changes the inode, which makes its sync half as slow again.
	Exists(name string) error
	// Space returns the bytes of the volume that are available to this process, and
	// its size, or errors.ErrUnsupported where they are unknown.
	Space() (free, total int64, err error)
}

// File is an open file. Its methods may be called concurrently.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the file's length.
	Size() (int64, error)
	// Truncate sets the file's length. Growth reads as zeros and reserves nothing.
	Truncate(size int64) error
	// Reserve grows the file to at least off+n bytes and allocates that range on
	// disk. Where it cannot, it changes nothing and returns errors.ErrUnsupported.
	Reserve(off, n int64) error
	// Sync makes the content and length durable, with what was stored through
	// mappings, open or closed. It does not make the file's name durable.
	Sync() error
	// StartSync begins writing a range to disk without waiting, so that a later
	// Sync has less to do. It is a hint and promises nothing.
	StartSync(off, n int64)
	// AdviseRandom asks that reads fetch no more from the disk than they need. It is a hint and
	// promises nothing.
	AdviseRandom()
	// Map maps the first n bytes for reading, or returns errors.ErrUnsupported.
	Map(n int64) (Mapping, error)
	// MapWritable maps a reserved range, shared, where off is a multiple of
	// MapAlignment. It returns errors.ErrUnsupported unless a store into that range
	// is known not to need new space and is coherent with ReadAt and WriteAt.
	MapWritable(off, n int64) (Mapping, error)
}

const (
	// MapAlignment is a multiple of the page size on every supported platform.
	MapAlignment = 64 << 10
	// RegionSize is the unit in which Mapping.Resident reports.
	RegionSize = 4 << 10
)

// Mapping is part of a file in memory. It outlives the File it came from. Any
// access can fault, so it must happen under Guard.
type Mapping interface {
	// Bytes returns the mapped memory, which is valid until Close.
	Bytes() []byte
	// Resident reports which of the 64 regions from region 64*group on can be read
	// without waiting for the disk, lowest bit first. It allocates nothing. A
	// platform that cannot tell reports them all.
	Resident(group int) uint64
	// StartRead begins reading those regions from the disk without waiting. It is a hint
	// and promises nothing.
	StartRead(group int)
	io.Closer
}
