package manifest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/wal"
)

// NewState returns the state of a store that holds nothing.
func NewState(format int, keys *crypt.Keyring) State {
	state := State{Format: format, Keys: keys, Keyspaces: NoKeyspaces(), NextFile: 1}
	rand.Read(state.Secret[:])
	return state
}

// Load reads the manifest in the set's directory, with the set's keys.
func Load(fsys vfs.FS, set *TableSet) (State, error) {
	path := filepath.Join(set.Dir, FileName)
	file, err := fsys.Open(path)
	if err != nil {
		return State{}, err
	}
	defer file.Close()
	r, err := wal.NewReaderWith(file, path, set.Keys().Manifest())
	if err != nil {
		return State{}, err
	}
	return load(r, path, set, nil)
}

// load takes from known, unless that is nil, the tables and blob files that it has already.
func load(r *wal.Reader, path string, set *TableSet, known *Keyspaces) (state State, err error) {
	state.Format, state.Keys = r.Format(), set.Keys()
	tables := map[uint64]Placed{}
	var all Edit
	blobFiles := map[uint64]*BlobFile{}
	known = cmp.Or(known, NoKeyspaces())
	for _, k := range known.All {
		for _, u := range k.Version.Blobs {
			blobFiles[u.Number] = u.BlobFile
		}
	}
	for first := true; ; first = false {
		record, err := r.Next()
		if errors.Is(err, io.EOF) && !first {
			break
		} else if err != nil && !errors.Is(err, io.EOF) {
			return State{}, err
		}
		// The file got its name only when its first record was durable.
		edit, ok := decodeEdit(record, set, blobFiles)
		if !ok || first && edit.Secret == nil {
			return State{}, base.Corrupt(path, r.Offset(), "a record is missing or malformed")
		}
		state = state.withNumbers(&edit)
		all.SetKeyspaces = append(all.SetKeyspaces, edit.SetKeyspaces...)
		for _, number := range edit.DropTables {
			delete(tables, number)
		}
		for _, t := range edit.AddTables {
			tables[t.Number] = t
		}
	}
	for _, t := range tables {
		t.NewestWrite = state.LastSeq
	}
	for _, t := range known.Tables() {
		if same, ok := tables[t.Number]; ok {
			tables[t.Number] = Placed{same.Place, t}
		}
	}
	all.AddTables = slices.Collect(maps.Values(tables))
	if state.Keyspaces, err = NoKeyspaces().With(&all); err != nil {
		return State{}, base.Corrupt(path, r.Offset(), err.Error())
	}
	return state, nil
}

// File makes edits durable. It is not safe for concurrent use.
//
// The manifest is a log of fixed size: the whole state, then edits. When it is full,
// or a write to it has failed, it rolls over: a new one is written and renamed over it.
// So reading it takes time in proportion to the state, never to its history.
type File struct {
	fsys  vfs.FS
	dir   string
	room  int
	state State
	log   *wal.Writer // nil if the next commit must roll over
	doubt bool
}

// NewFile returns a file that continues from state, and rolls over at its first commit.
// Each manifest has at least room bytes for edits.
func NewFile(fsys vfs.FS, dir string, state State, room int) *File {
	return &File{fsys: fsys, dir: dir, state: state, room: room}
}

// State returns the state as of the last commit that succeeded.
func (f *File) State() State { return f.state }

// InDoubt reports whether a commit that failed may be on disk all the same. The files
// that it names must then be kept until another succeeds.
func (f *File) InDoubt() bool { return f.doubt }

// SetLogs changes which logs the state names. The file is in doubt until the next commit.
func (f *File) SetLogs(logs []uint64) {
	_ = f.Close() // all that it holds is synced
	f.state.Logs = logs
	f.doubt = true
}

// Amend applies e in memory. After the drop of a keyspace, the next commit rolls over.
func (f *File) Amend(e *Edit) error {
	next, err := f.state.With(e)
	if err != nil {
		return err
	}
	if f.state = next; e.DropKeyspace != 0 {
		_ = f.Close() // all that it holds is synced
	}
	return nil
}

// Commit applies e and makes it durable. The files that e adds must be durable already.
func (f *File) Commit(e *Edit) error {
	next, err := f.next(e)
	if err != nil {
		return err
	}
	if record := e.Encode(); f.log != nil && f.log.Fits(len(record)) && f.state.witnesses(e) && next.Feed == cmp.Or(e.Feed, f.state.Feed) {
		f.doubt = true
		err = appendSynced(f.log, record)
	} else {
		whole := next.whole().Encode()
		err = f.roll(next, whole, max(f.room, 2*len(whole)))
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	f.state, f.doubt = next, false
	return nil
}

// next returns the state after e. One of format 2 gets its feed here, so that no copy shares its source's.
func (f *File) next(e *Edit) (State, error) {
	next, err := f.state.With(e)
	if err == nil && next.Feed == nil && next.Format >= base.Format2 {
		next.Feed = next.newFeed()
	}
	return next, err
}

// witnesses reports whether the files would show it if damage took e from the manifest's end: a
// file that s names would be gone, or a log that it names be followed by one that it does not.
// Any other edit rolls over, since a first record cannot pass for a torn tail.
func (s State) witnesses(e *Edit) bool {
	firstLog := len(e.AddLogs) > 0 && len(s.Logs) == 0
	load := e.LastSeq > s.LastSeq && e.DropLogsTo == 0
	return !firstLog && !load && e.Format <= s.Format && e.Keys == nil
}

// Seal applies e and closes the file as a single record, all of which any later
// reader can verify.
func (f *File) Seal(e *Edit) error {
	next, err := f.next(e)
	if err == nil {
		err = f.roll(next, next.whole().Encode(), 0)
	}
	if err == nil {
		f.state, f.doubt = next, false
	}
	return errors.Join(err, f.Close())
}

// Close releases the file. A later commit rolls over.
func (f *File) Close() error {
	if f.log == nil {
		return nil
	}
	log := f.log
	f.log = nil
	return log.Close()
}

func (f *File) roll(state State, whole []byte, room int) error {
	_ = f.Close() // all that it holds is synced, or about to be replaced
	temp := filepath.Join(f.dir, TempName)
	if err := f.fsys.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	opts := wal.Options{Buffered: true, FixedSize: wal.SizeFor(len(whole) + room), Format: state.Format}
	if keys := state.Keys; keys != nil {
		opts.Secret, opts.Envelope = keys.Manifest(), keys.Envelope()
		opts.FixedSize += wal.EncryptionOverhead
	}
	log, err := wal.Create(f.fsys, temp, opts)
	if err != nil {
		return err
	}
	f.log = log
	if err := appendSynced(log, whole); err != nil {
		return errors.Join(err, f.Close(), f.fsys.Remove(temp))
	}
	f.doubt = true
	if err := f.fsys.Rename(temp, filepath.Join(f.dir, FileName)); err != nil {
		return err
	}
	return f.fsys.SyncDir(f.dir)
}

func appendSynced(log *wal.Writer, record []byte) error {
	end, err := log.Append(record)
	if err != nil {
		return err
	}
	return log.SyncTo(end)
}
