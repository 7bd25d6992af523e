package winnowraft

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// What a node's directory holds.
const (
	logDir       = "log"       // a store: Raft's log and votes, the node's identity, and which snapshot counts
	stateDir     = "state"     // a store: the user's keys, and reservedKeyspace
	snapshotsDir = "snapshots" // checkpoints of the state, of this node's or the leader's
	newStateDir  = "state.new" // becomes stateDir once it is whole
	oldStateDir  = "state.old" // was stateDir, and is being removed
)

// markerName is an empty file in each of a node's stores, for which the winnow command refuses to
// write them. It is no key, so that it can be seen without opening the store, and copies lack it.
const markerName = "REPLICATED"

func (c *Config) path(names ...string) string {
	return filepath.Join(c.Dir, filepath.Join(names...))
}

func (c *Config) fileMode() fs.FileMode { return cmp.Or(c.Options.FileMode, 0o644) }

// makeDir durably makes a directory that those who may read its files can search.
func (c *Config) makeDir(dir string) error {
	if err := os.MkdirAll(dir, c.fileMode()|c.fileMode()&0o444>>2); err != nil {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func (c *Config) mark(store string) error {
	f, err := os.OpenFile(filepath.Join(store, markerName), os.O_WRONLY|os.O_CREATE, c.fileMode())
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), syncDir(store))
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" { // which cannot, and journals names instead
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func exists(path string) (bool, error) {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
