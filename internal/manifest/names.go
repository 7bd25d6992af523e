package manifest

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// The files of a store. Logs, tables and blob files are named by a number and their extension.
const (
	FileName = "MANIFEST"
	TempName = "MANIFEST.tmp"
	LockName = "LOCK"
	LogExt   = ".log"
	TableExt = ".sst"
	BlobExt  = ".blob"
	// PastLogExt replaces LogExt once a log is only history, so that no repair replays it.
	PastLogExt = ".feed"
	// ReserveName holds room on the volume, and no data.
	ReserveName = "winnow.reserve"
	// EnvelopeName is the spare of an encrypted store's envelope.
	EnvelopeName = "winnow.envelope"
)

// Name returns the name of a numbered file.
func Name(number uint64, ext string) string { return fmt.Sprintf("%06d%s", number, ext) }

// Path returns the path of a numbered file.
func Path(dir string, number uint64, ext string) string { return filepath.Join(dir, Name(number, ext)) }

// ParseName undoes Name. It returns an empty ext for any name that no file of a store has.
func ParseName(name string) (number uint64, ext string) {
	ext = filepath.Ext(name)
	number, err := strconv.ParseUint(strings.TrimSuffix(name, ext), 10, 56)
	if err != nil || number == 0 || ext != LogExt && ext != TableExt && ext != BlobExt || Name(number, ext) != name {
		return 0, ""
	}
	return number, ext
}

// Paths returns the paths of what is Uncommitted with tables.
func Paths(tables []*Table) (paths []string) {
	for _, f := range Uncommitted(tables) {
		paths = append(paths, f.Path())
	}
	return paths
}
