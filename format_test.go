package winnow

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

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/manifest"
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
	opts Options
	do   func(*formatWriter)
}

var format1Steps = []formatStep{
	{Options{Compression: Zstd, Filter: FilterOptions{BitsPerKey: 40}}, func(w *formatWriter) {
		w.write(w.series("a/%04d", 0, 1000, 1)) // a filter of two pieces
	}},
	{Options{Compression: S2, Filter: FilterOptions{Prefix: DelimitedPrefix('/', 1)}}, func(w *formatWriter) {
		w.write(w.series("a/%04d", 500, 1200, 7))
		w.call(func(db *DB) error {
			db.NewSnapshot() // keeps old versions, and puts the range deletions in two layers
			return nil
		})
		w.write(w.series("a/%04d", 500, 1200, 21))
	}},
	{Options{Compression: NoCompression, Filter: FilterOptions{Disabled: true}}, func(w *formatWriter) {
		b := w.series("a/%04d", 3, 100, 11)
		b.Put(nil, []byte("the empty key"))
		b.Put([]byte("\xff\xff"), nil)
		b.Put([]byte("\xff\xff\x00"), []byte("under a deletion without an end"))
		w.write(b)
	}},
	{Options{Filter: FilterOptions{Keyed: true, Prefix: FixedPrefix(2)}}, func(w *formatWriter) {
		w.write(w.series("b/"+strings.Repeat("long", 150)+"%02d", 0, 80, 1)) // several index pages
		w.call((*DB).Flush)
		w.load(w.series("a/%04d", 900, 1300, 13))
	}},
	{Options{}, func(w *formatWriter) {
		w.write(w.series("c/%d", 0, 9, 1))
		w.call((*DB).Flush)
		b := w.series("a/%04d", 0, 1300, 47)
		b.DeleteRange(Range{Start: []byte("\xff\xff\x00")})
		w.write(b)
		w.call((*DB).Sync)
		w.write(w.series("d/%d", 0, 3, 1))
	}},
}

// A formatWriter applies steps to a model and, if it has one, to a store.
type formatWriter struct {
	t    *testing.T
	db   *DB
	want model
	ops  int
}

// series returns operations of every kind on the keys numbered from first to end.
func (w *formatWriter) series(format string, first, end, stride int) *Batch {
	b := new(Batch)
	for i := first; i < end; i += stride {
		k, value := fmt.Appendf(nil, format, i), bytes.Repeat(fmt.Appendf(nil, "%d.", w.ops%50), w.ops%5)
		switch w.ops++; w.ops % 17 {
		case 3:
			b.Delete(k)
		case 7:
			b.DeleteRange(Range{k, fmt.Appendf(nil, format+"+", i+2)})
		case 5, 11:
			b.Put(k, value, WithExpiry(format1Time.Add(time.Duration(w.ops%4+1)*time.Hour)))
		default:
			b.Put(k, value)
		}
	}
	return b
}

func (w *formatWriter) call(do func(*DB) error) {
	if w.db != nil {
		must(w.t, do(w.db))
	}
}

func (w *formatWriter) write(b *Batch) {
	for op := range b.All() {
		w.want.apply(op, format1Time)
	}
	w.call(func(db *DB) error { return db.Write(b) })
}

// load bulk-loads the puts in b.
func (w *formatWriter) load(b *Batch) {
	var puts []Op
	for op := range b.All() {
		if op.Kind == OpPut {
			w.want.apply(op, format1Time)
			puts = append(puts, op)
		}
	}
	w.call(func(db *DB) (err error) {
		loader := db.NewLoader()
		for _, op := range puts {
			err = errors.Join(err, loader.Put(op.Key, op.Value, WithExpiry(op.Expiry)))
		}
		return errors.Join(err, loader.Commit(context.Background()))
	})
}

func format1Content(t *testing.T) model {
	w := formatWriter{t: t, want: model{}}
	for _, step := range format1Steps {
		step.do(&w)
	}
	return w.want
}

// buildFormat1 returns the store and the backup that the present code makes of format1Steps.
func buildFormat1(t *testing.T) (store dirImage, backup []byte) {
	fsys, w := vfs.NewMem(), formatWriter{t: t, want: model{}}
	for _, step := range format1Steps {
		step.opts.MemoryBudget, step.opts.Now = 4<<20, func() time.Time { return format1Time }
		w.db = openStore(t, "store", &step.opts, onFS(fsys), stepped, func(c *engine.Config) { c.ManifestRoom = 1 << 10 })
		step.do(&w)
		store, backup = readImage(t, fsys, "store"), backupOf(t, w.db)
		must(t, w.db.Close())
	}
	delete(store, manifest.LockName)
	return store, backup
}

func TestWriteFormat1(t *testing.T) {
	store, backup := buildFormat1(t)
	wantFormat1(t, store, backup)
	if !*writeFormat {
		return
	}
	if _, err := os.Stat(format1Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and what was written in a released format is never written again", format1Dir)
	}
	store.writeTo(t, vfs.OS, filepath.Join(format1Dir, "store"))
	dirImage{"backup": backup}.writeTo(t, vfs.OS, format1Dir)
}

// The files were written on amd64, so on other machines this also shows that they travel.
func TestFormat1StaysReadable(t *testing.T) {
	backup, err := os.ReadFile(filepath.Join(format1Dir, "backup"))
	must(t, err)
	wantFormat1(t, readImage(t, vfs.OS, filepath.Join(format1Dir, "store")), backup)
}

func wantFormat1(t *testing.T, store dirImage, backup []byte) {
	want, dir, restored := format1Content(t), t.TempDir(), t.TempDir()
	store.writeTo(t, vfs.OS, dir)
	must(t, Restore(context.Background(), restored, bytes.NewReader(backup)))
	for _, c := range []struct {
		dir      string
		readOnly bool
		later    time.Duration
	}{{dir, true, 0}, {dir, true, 150 * time.Minute}, {dir, false, 0}, {restored, true, 0}} {
		now := format1Time.Add(c.later)
		db := openStore(t, c.dir, &Options{MemoryBudget: 4 << 20, ReadOnly: c.readOnly, Now: func() time.Time { return now }})
		if c.dir == dir && c.readOnly {
			wantEveryFeature(t, db, store)
		}
		got, err := scanAll(db.Scan(Range{}))
		must(t, err)
		wantEntries(t, got, want.scan(Range{}, now))
		for _, e := range got {
			if value, err := db.Get(e.Key); err != nil || !bytes.Equal(value, e.Value) {
				t.Fatalf("Get(%q) gives %q, %v", e.Key, value, err)
			}
		}
		must(t, errors.Join(db.Check(context.Background()), db.Close()))
	}
}

// wantEveryFeature checks that the files show all that the format has, and that their
// filters are understood, not just ignored.
func wantEveryFeature(t *testing.T, db *DB, store dirImage) {
	seen := map[string]bool{"live log": db.Stats().MemtableBytes > 0}
	note := func(feature string, has bool) { seen[feature] = seen[feature] || has }
	for _, table := range db.engine.Version().Tables() {
		for c, name := range []string{"raw", "S2", "zstd"} {
			note(name, table.Compression == int64(c))
		}
		note("bulk load", table.BaseSeq > 0)
		note("old versions", table.OldVersions > 0)
		note("deletions of both kinds", table.Deletions > 0 && table.RangeDeletions > 0)
		note("no filter", table.FilterBytes == 0)
		note("filter pieces", table.FilterBytes > 4<<10)
		pages := 0
		for _, r := range store.regions(t, filepath.Base(table.Path())) {
			if r.Kind == "index" {
				pages++
			}
			for _, kind := range []string{"XXH64", "SipHash", "prefixes of", "prefixes through"} {
				note(kind, strings.Contains(r.Detail, kind))
			}
		}
		note("index pages", pages > 1)
		r, err := table.Reader()
		must(t, err)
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
