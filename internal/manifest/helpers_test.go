package manifest

import (
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

// A fixture is a set of tables in memory.
type fixture struct {
	*TableSet
	t    *testing.T
	fsys vfs.FS
	opts sstable.WriterOptions
	next uint64
}

func newFixture(t *testing.T, cacheSize int64) *fixture {
	fsys := vfs.NewMem()
	set := &TableSet{Dir: ".", Files: cache.NewFiles(fsys, 8), Cache: cache.New(cacheSize)}
	t.Cleanup(set.Close)
	return &fixture{TableSet: set, t: t, fsys: fsys}
}

func (f *fixture) must(err error) {
	if err != nil {
		f.t.Helper()
		f.t.Fatal(err)
	}
}

func (f *fixture) write(entries []base.Entry, deletions ...base.Fragments) *Table {
	f.next++
	file, err := f.fsys.Create(Path(f.Dir, f.next, TableExt))
	f.must(err)
	w := sstable.NewWriter(file, f.opts)
	for i := range entries {
		f.must(w.Add(&entries[i]))
	}
	props, size, err := w.Finish(deletions)
	f.must(err)
	return f.NewTable(f.next, size, props)
}

// flip changes one byte of a table's file.
func (f *fixture) flip(t *Table, offset int64) {
	data := make([]byte, t.Size)
	f.must(t.File().ReadAt(data, 0))
	t.Close()
	data[offset] ^= 1
	f.must(f.fsys.Remove(t.Path()))
	file, err := f.fsys.Create(t.Path())
	f.must(err)
	_, err = file.WriteAt(data, 0)
	f.must(err)
	f.must(file.Close())
}

func put(key string, seq uint64, value []byte) base.Entry {
	return base.Entry{Key: []byte(key), Value: value, Seq: seq, Kind: base.KindPut, Expiry: base.Never}
}
