package manifest

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

// A Watch follows a manifest that another process writes.
type Watch struct {
	header [32]byte // holds a random number, so it tells one file from the next
	end    int64
}

// Reload returns the state if that may have changed since the last call that succeeded. The
// state shares the tables and blob files of known, which may be nil.
func (w *Watch) Reload(fsys vfs.FS, set *TableSet, known *Keyspaces) (state State, changed bool, err error) {
	path := filepath.Join(set.Dir, FileName)
	file, err := fsys.Open(path)
	if err != nil {
		return State{}, false, err
	}
	defer file.Close()
	var next Watch
	r, err := wal.NewReaderWith(file, path, set.Keys().Manifest())
	if err != nil {
		return State{}, false, err
	}
	if _, err := file.ReadAt(next.header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return State{}, false, err
	}
	if next.header == w.header && w.end > 0 {
		if err = r.Resume(w.end, wal.ToEnd); err == nil {
			_, err = r.Next()
		}
		if errors.Is(err, io.EOF) {
			return State{}, false, nil
		}
		if err == nil {
			r, err = wal.NewReaderWith(file, path, set.Keys().Manifest())
		}
		if err != nil {
			return State{}, false, err
		}
	}
	if state, err = load(r, path, set, known); err != nil {
		return State{}, false, err
	}
	next.end = r.Offset()
	*w = next
	return state, true, nil
}

// Forget makes the next Reload return the state.
func (w *Watch) Forget() { *w = Watch{} }
