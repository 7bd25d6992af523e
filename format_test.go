package winnow_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

var writeFormat = flag.Bool("write-format", false, "write "+format1Dir+", which must not exist")

// The files in format1Dir were written once, by format1Steps. Neither may change: a change
// that this test notices is a new format, and gets a directory and steps of its own.
const format1Dir = "testdata/format1"

var format1Time = time.UnixMilli(1_700_000_000_000)

// A formatStep is what is done between an Open and a Close, or for the last step, a kill.
type formatStep struct {
	opts winnow.Options
	do   func(*formatWriter)
}

var format1Steps = []formatStep{
	{winnow.Options{Compression: winnow.Zstd, Filter: winnow.FilterOptions{BitsPerKey: 40}}, func(w *formatWriter) {
		w.write(w.series("a/%04d", 0, 1000, 1)) // a filter of two pieces
	}},
	{winnow.Options{Compression: winnow.S2, Filter: winnow.FilterOptions{Prefix: winnow.DelimitedPrefix('/', 1)}}, func(w *formatWriter) {
		w.write(w.series("a/%04d", 500, 1200, 7))
		w.call(func(db *winnow.DB) error {
			db.NewSnapshot() // keeps old versions, and puts the range deletions in two layers
			return nil
		})
		w.write(w.series("a/%04d", 500, 1200, 21))
	}},
	{winnow.Options{Compression: winnow.NoCompression, Filter: winnow.FilterOptions{Disabled: true}}, func(w *formatWriter) {
		b := w.series("a/%04d", 3, 100, 11)
		b.Put(nil, []byte("the empty key"))
		b.Put([]byte("\xff\xff"), nil)
		b.Put([]byte("\xff\xff\x00"), []byte("under a deletion without an end"))
		w.write(b)
	}},
	{winnow.Options{Filter: winnow.FilterOptions{Keyed: true, Prefix: winnow.FixedPrefix(2)}}, func(w *formatWriter) {
		w.write(w.series("b/"+strings.Repeat("long", 150)+"%02d", 0, 80, 1)) // several index pages
		w.call((*winnow.DB).Flush)
		w.load(w.series("a/%04d", 900, 1300, 13))
	}},
	{winnow.Options{}, func(w *formatWriter) {
		w.write(w.series("c/%d", 0, 9, 1))
		w.call((*winnow.DB).Flush)
		b := w.series("a/%04d", 0, 1300, 47)
		b.DeleteRange(winnow.Range{Start: []byte("\xff\xff\x00")})
		w.write(b)
		w.call((*winnow.DB).Sync)
		w.write(w.series("d/%d", 0, 3, 1))
	}},
}

// manyBlocks gives the present writer a table of several index pages, which the long keys of
// format1Steps do not: it sizes a page without their shared prefix.
var manyBlocks = formatStep{winnow.Options{}, func(w *formatWriter) {
	b := new(winnow.Batch)
	for i := range 150 {
		b.Put(fmt.Appendf(nil, "e/%03d", i), bytes.Repeat([]byte{byte(i)}, 5000))
	}
	w.write(b)
}}

// A formatWriter applies steps to a model and, if it has one, to a store.
type formatWriter struct {
	t    *testing.T
	db   *winnow.DB
	want Model
	ops  int
}

// series returns operations of every kind on the keys numbered from first to end.
func (w *formatWriter) series(format string, first, end, stride int) *winnow.Batch {
	b := new(winnow.Batch)
	for i := first; i < end; i += stride {
		k, value := fmt.Appendf(nil, format, i), bytes.Repeat(fmt.Appendf(nil, "%d.", w.ops%50), w.ops%5)
		switch w.ops++; w.ops % 17 {
		case 3:
			b.Delete(k)
		case 7:
			b.DeleteRange(winnow.Range{Start: k, End: fmt.Appendf(nil, format+"+", i+2)})
		case 5, 11:
			b.Put(k, value, winnow.WithExpiry(format1Time.Add(time.Duration(w.ops%4+1)*time.Hour)))
		default:
			b.Put(k, value)
		}
	}
	return b
}

func (w *formatWriter) call(do func(*winnow.DB) error) {
	if w.db != nil {
		Must(w.t, do(w.db))
	}
}

func (w *formatWriter) write(b *winnow.Batch) {
	for op := range b.All() {
		w.want.Apply(op, format1Time)
	}
	w.call(func(db *winnow.DB) error { return db.Write(b) })
}

// load bulk-loads the puts in b.
func (w *formatWriter) load(b *winnow.Batch) {
	var puts []winnow.Op
	for op := range b.All() {
		if op.Kind == winnow.OpPut {
			w.want.Apply(op, format1Time)
			puts = append(puts, op)
		}
	}
	w.call(func(db *winnow.DB) (err error) {
		loader := db.NewLoader()
		for _, op := range puts {
			err = errors.Join(err, loader.Put(op.Key, op.Value, winnow.WithExpiry(op.Expiry)))
		}
		return errors.Join(err, loader.Commit(context.Background()))
	})
}

func format1Content(t *testing.T, steps []formatStep) Model {
	w := formatWriter{t: t, want: Model{}}
	for _, step := range steps {
		step.do(&w)
	}
	return w.want
}

// buildFormat1 returns the store and the backup that the present code makes of steps.
func buildFormat1(t *testing.T, steps []formatStep) (store DirImage, backup []byte) {
	fsys := vfs.NewMem()
	w := formatWriter{t: t, want: Model{}}
	for _, step := range steps {
		step.opts.Format = 1
		step.opts.MemoryBudget = 4 << 20
		step.opts.Now = func() time.Time { return format1Time }
		w.db = OpenStore(t, "store", &step.opts, OnFS(fsys), Stepped, ManifestRoom(1<<10))
		step.do(&w)
		store = ReadImage(t, fsys, "store")
		backup = BackupOf(t, w.db)
		Must(t, w.db.Close())
	}
	delete(store, manifest.LockName)
	return store, backup
}

func TestWriteFormat1(t *testing.T) {
	steps := append([]formatStep{manyBlocks}, format1Steps...)
	store, backup := buildFormat1(t, steps)
	wantFormat1(t, steps, store, backup)
	if !*writeFormat {
		return
	}
	if _, err := os.Stat(format1Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and what was written in a released format is never written again", format1Dir)
	}
	store.WriteTo(t, vfs.OS, filepath.Join(format1Dir, "store"))
	DirImage{"backup": backup}.WriteTo(t, vfs.OS, format1Dir)
}

// The files were written on amd64, so on other machines this also shows that they travel.
func TestFormat1StaysReadable(t *testing.T) {
	backup, err := os.ReadFile(filepath.Join(format1Dir, "backup"))
	Must(t, err)
	wantFormat1(t, format1Steps, ReadImage(t, vfs.OS, filepath.Join(format1Dir, "store")), backup)
}

func wantFormat1(t *testing.T, steps []formatStep, store DirImage, backup []byte) {
	want := format1Content(t, steps)
	dir := t.TempDir()
	restored := t.TempDir()
	store.WriteTo(t, vfs.OS, dir)
	Must(t, winnow.Restore(context.Background(), restored, bytes.NewReader(backup)))
	for _, c := range []struct {
		dir      string
		readOnly bool
		later    time.Duration
	}{{dir, true, 0}, {dir, true, 150 * time.Minute}, {dir, false, 0}, {restored, true, 0}} {
		now := format1Time.Add(c.later)
		db := OpenStore(t, c.dir, &winnow.Options{MemoryBudget: 4 << 20, ReadOnly: c.readOnly, Now: func() time.Time { return now }})
		if c.dir == dir && c.readOnly {
			wantEveryFeature(t, db, store)
		}
		got, err := ScanAll(db.Scan(winnow.Range{}))
		Must(t, err)
		WantEntries(t, got, want.Scan(winnow.Range{}, now))
		for _, e := range got {
			if value, err := db.Get(e.Key); err != nil || !bytes.Equal(value, e.Value) {
				t.Fatalf("Get(%q) gives %q, %v", e.Key, value, err)
			}
		}
		Must(t, errors.Join(db.Check(context.Background()), db.Close()))
	}
}

// wantEveryFeature checks that the files show all that the format has, and that their
// filters are understood, not just ignored.
func wantEveryFeature(t *testing.T, db *winnow.DB, store DirImage) {
	seen := map[string]bool{"live log": db.Stats().MemtableBytes > 0}
	note := func(feature string, has bool) { seen[feature] = seen[feature] || has }
	for _, table := range Version(db).Tables() {
		for c, name := range []string{"raw", "S2", "zstd"} {
			note(name, table.Compression == int64(c))
		}
		note("bulk load", table.BaseSeq > 0)
		note("old versions", table.OldVersions > 0)
		note("deletions of both kinds", table.Deletions > 0 && table.RangeDeletions > 0)
		note("no filter", table.FilterBytes == 0)
		note("filter pieces", table.FilterBytes > 4<<10)
		pages := 0
		for _, r := range store.Regions(t, filepath.Base(table.Path())) {
			if r.Kind == "index" {
				pages++
			}
			for _, kind := range []string{"XXH64", "SipHash", "prefixes of", "prefixes through"} {
				note(kind, strings.Contains(r.Detail, kind))
			}
		}
		note("index pages", pages > 1)
		r, err := table.Reader()
		Must(t, err)
		if verdict := r.Ask(r.Locate(nil, new(sstable.Hashes))); (verdict == sstable.Unfiltered) != (table.FilterBytes == 0) {
			t.Errorf("the filter of %s is not used", table.Path())
		}
	}
	for feature, has := range seen {
		if !has {
			t.Errorf("the store does not show this: %s", feature)
		}
	}
}
