package winnow_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

var writeFormat2 = flag.Bool("write-format2", false, "write "+format2Dir+", which must not exist")

// The files in format2Dir were written once, by format2Script. Neither may change, as with format 1.
const format2Dir = "testdata/format2"

// format2Keys has the encryption key of each directory in format2Dir.
var format2Keys = map[string][]byte{"plain": nil, "encrypted": []byte("the key of the format 2 fixture.")}

var format2Keyspaces = map[string]*winnow.KeyspaceOptions{
	"counters": {Merge: winnow.SumInt64(), Compression: winnow.NoCompression},
	"lists":    {Merge: winnow.Concat(), Filter: winnow.FilterOptions{Keyed: true, Prefix: winnow.FixedPrefix(1)}},
	"zstd":     {Compression: winnow.Zstd},
	"rows":     {Filter: winnow.FilterOptions{Dense: true, BitsPerKey: 12}},
}

// format2Script has a part that goes into a backup's base, and one that the history and a segment hold.
func format2Script(w *format2Writer) {
	prose := slices.Collect(slices.Chunk(Prose(2, 128<<10), 200))
	for i := range 1800 { // a table learns its symbols from 256 KiB, which repeats here to take little room
		w.put("", fmt.Sprintf("text/%04d", i), prose[max(i/12, i-1200)], i%50)
	}
	w.flush()
	w.put("", "log", Noise(1, 4000), 0) // whose log becomes a blob file
	w.flush()
	for _, keyspace := range []string{"", "zstd"} {
		w.put(keyspace, "blob/pieces", bytes.Repeat([]byte("many pieces "), 25_000), 0)
		w.put(keyspace, "blob/raw", Noise(2, 300), 2)
		w.put(keyspace, "rows", bytes.Repeat([]byte("a row "), 30), 0)
	}
	w.put("dropped early", "key", []byte("value"), 0)
	w.everyKind(0)
	w.write(winnow.Op{Kind: winnow.OpDropKeyspace, Keyspace: "dropped early"})
	w.flush()
	w.loadRows()
	w.stream()

	w.history = len(w.ops)
	w.put("dropped late", "key", []byte("value"), 0)
	w.everyKind(1)
	w.flush()
	w.write(winnow.Op{Kind: winnow.OpDropKeyspace, Keyspace: "dropped late"})
	w.put("only in the log", "key", []byte("value"), 0)
	w.everyKind(2)
	w.stream()
}

// A format2Writer lists operations and, if it has a store, makes them.
type format2Writer struct {
	t       *testing.T
	db      *winnow.DB
	bucket  backup.Bucket
	ops     []winnow.Op
	history int // the first of ops that the feed has
}

// hoursOn returns an expiry 1 to 3 hours after format1Time, or for any other number none.
func hoursOn(hours int) time.Time {
	if hours < 1 || hours > 3 {
		return time.Time{}
	}
	return format1Time.Add(time.Duration(hours) * time.Hour)
}

func (w *format2Writer) put(keyspace, key string, value []byte, hours int) {
	w.write(winnow.Op{Kind: winnow.OpPut, Keyspace: keyspace, Key: []byte(key), Value: value, Expiry: hoursOn(hours)})
}

func (w *format2Writer) keyspace(name string) *winnow.Keyspace {
	k, err := w.db.Keyspace(name, format2Keyspaces[name])
	Must(w.t, err)
	return k
}

// write makes one commit.
func (w *format2Writer) write(ops ...winnow.Op) {
	if w.ops = append(w.ops, ops...); w.db == nil {
		return
	}
	if ops[0].Kind == winnow.OpDropKeyspace {
		Must(w.t, w.db.DropKeyspace(ops[0].Keyspace))
		return
	}
	var b winnow.Batch
	for _, op := range ops {
		Must(w.t, Perform(BatchWriter{Batch: b.In(w.keyspace(op.Keyspace))}, op, winnow.WithExpiry(op.Expiry)))
	}
	Must(w.t, w.db.Write(&b))
}

// everyKind writes batches that span keyspaces.
func (w *format2Writer) everyKind(round int) {
	for i := range 12 {
		key, text := []byte{'a' + byte(i%5)}, fmt.Appendf(nil, "text/%04d", 100*round+7*i)
		last := []winnow.Op{
			{Kind: winnow.OpDelete, Key: text},
			{Kind: winnow.OpDeleteRange, Range: winnow.Prefix(fmt.Appendf(nil, "text/1%d%d", round, i))},
			{Kind: winnow.OpPut, Key: text, Value: Noise(i, 35*i), Expiry: hoursOn(i % 4)},
			{Kind: winnow.OpMerge, Key: text, Value: []byte("and more")},
			{Kind: winnow.OpPut, Keyspace: "lists", Key: key, Value: []byte("first,"), Expiry: hoursOn(round)},
			{Kind: winnow.OpDeleteRange, Keyspace: "lists", Range: winnow.Range{Start: []byte("e")}},
		}[i%6]
		w.write(
			winnow.Op{Kind: winnow.OpMerge, Keyspace: "counters", Key: key, Value: Int64(100*round - i), Expiry: hoursOn(i % 4)},
			winnow.Op{Kind: winnow.OpMerge, Keyspace: "lists", Key: key, Value: fmt.Appendf(nil, "%d.%d,", round, i), Expiry: hoursOn(i % 7)},
			last,
		)
	}
}

// loadRows makes a table with a dense filter and automatic prefixes.
func (w *format2Writer) loadRows() {
	first := len(w.ops)
	for i := range 800 {
		w.ops = append(w.ops, winnow.Op{Kind: winnow.OpPut, Keyspace: "rows", Key: fmt.Appendf(nil, "user/%d/%d", i/8*2, i%8), Value: []byte{byte(i)}})
	}
	if w.db != nil {
		l := w.keyspace("rows").NewLoader()
		for _, op := range w.ops[first:] {
			Must(w.t, l.Put(op.Key, op.Value))
		}
		Must(w.t, l.Commit(w.t.Context()))
	}
}

func (w *format2Writer) flush() {
	if w.db != nil {
		Must(w.t, w.db.Flush())
	}
}

func (w *format2Writer) stream() {
	if w.db != nil {
		Must(w.t, StreamOnce(w.db, w.bucket))
	}
}

// format2Content returns what ops leave in each keyspace at some time.
func format2Content(ops []winnow.Op, now time.Time) Replica {
	all := Replica{}
	for _, op := range ops {
		if all[op.Keyspace] == nil {
			all[op.Keyspace] = Model{}
		}
		old, found := all[op.Keyspace].Get(op.Key, now)
		switch expired := !op.Expiry.IsZero() && !op.Expiry.After(now); {
		case op.Kind == winnow.OpDropKeyspace:
			delete(all, op.Keyspace)
			continue
		case op.Kind != winnow.OpMerge:
		case expired:
			continue
		case found && (old.Expiry.IsZero() || !op.Expiry.IsZero() && old.Expiry.After(op.Expiry)):
			op.Expiry = old.Expiry
		}
		if op.Kind == winnow.OpMerge && op.Keyspace == "counters" {
			op.Kind, op.Value = winnow.OpPut, Int64(Int64Of(old.Value)+Int64Of(op.Value))
		}
		all[op.Keyspace].Apply(op, now)
	}
	return all
}

// buildFormat2 puts in dir a killed store, its backup stream and its bucket.
func buildFormat2(t *testing.T, dir string, key []byte) {
	fsys := vfs.NewMem()
	opts := &winnow.Options{Format: 2, MemoryBudget: 8 << 20, Merge: winnow.Concat(), FeedBytes: 1 << 20, Now: func() time.Time { return format1Time }}
	if key != nil {
		opts.EncryptionKey = EncryptionKey(0)
	}
	db := OpenStore(t, "store", opts, OnFS(fsys), Stepped, ManifestRoom(4<<10), MinBlobSize(256))
	if key != nil {
		Must(t, db.ChangeKey(key))
	}
	format2Script(&format2Writer{t: t, db: db, bucket: backup.Dir(filepath.Join(dir, "bucket"))})
	store := ReadImage(t, fsys, "store")
	delete(store, manifest.LockName)
	store.WriteTo(t, vfs.OS, filepath.Join(dir, "store"))
	DirImage{"backup": BackupOf(t, db)}.WriteTo(t, vfs.OS, dir)
}

func TestWriteFormat2(t *testing.T) {
	dir := t.TempDir()
	for name, key := range format2Keys {
		buildFormat2(t, filepath.Join(dir, name), key)
		wantFormat2(t, filepath.Join(dir, name), key)
	}
	if !*writeFormat2 {
		return
	}
	if _, err := os.Stat(format2Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and what was written in a released format is never written again", format2Dir)
	}
	Must(t, os.CopyFS(format2Dir, os.DirFS(dir)))
}

func TestFormat2StaysReadable(t *testing.T) {
	for name, key := range format2Keys {
		t.Run(name, func(t *testing.T) { wantFormat2(t, filepath.Join(format2Dir, name), key) })
	}
}

func wantFormat2(t *testing.T, fixture string, key []byte) {
	var script format2Writer
	format2Script(&script)
	ctx, dir, opts := t.Context(), t.TempDir(), &winnow.Options{MemoryBudget: 8 << 20, FeedBytes: -1, EncryptionKey: key}
	in := func(name string) string { return filepath.Join(dir, name) }
	Must(t, os.CopyFS(dir, os.DirFS(fixture)))
	stream, err := os.ReadFile(in("backup"))
	Must(t, errors.Join(err, winnow.RestoreWith(ctx, in("from the stream"), bytes.NewReader(stream), opts)))
	bucket := backup.Dir(in("bucket"))
	Must(t, errors.Join(backup.Verify(ctx, bucket), backup.Restore(ctx, in("from the bucket"), bucket, &backup.RestoreOptions{EncryptionKey: key})))
	if segments, _ := os.ReadDir(in("bucket/segments")); len(segments) == 0 {
		t.Error("the bucket has no segment")
	}
	if report, err := winnow.RepairWith(ctx, in("store"), in("repaired"), opts); err != nil || len(report.Losses) > 0 {
		t.Fatalf("a repair gives %+v, %v", report, err)
	}
	for _, name := range []string{"store", "from the stream", "from the bucket", "repaired"} {
		for i, now := range []time.Time{format1Time, format1Time.Add(150 * time.Minute), format1Time} {
			opts.ReadOnly, opts.Now = i < 2, func() time.Time { return now }
			db := OpenStore(t, in(name), opts, Stepped)
			if name == "store" && i == 0 {
				wantEveryFeatureOfFormat2(t, db, ReadImage(t, vfs.OS, in(name)))
			} else if name == "store" && !opts.ReadOnly {
				wantHistory(t, db, script.ops[script.history:])
			}
			wantKeyspaces(t, db, format2Content(script.ops, now), now)
			Must(t, errors.Join(db.Check(ctx), db.Close()))
		}
	}
}

func wantKeyspaces(t *testing.T, db *winnow.DB, want Replica, now time.Time) {
	if names, err := db.Keyspaces(); err != nil || !slices.Equal(names, slices.Sorted(maps.Keys(want))[1:]) {
		t.Fatalf("the keyspaces are %q: %v", names, err)
	}
	for name, model := range want {
		k := KeyspaceOf(t, db, name, nil)
		got, err := ScanAll(k.Scan(winnow.Range{}))
		Must(t, err)
		WantEntries(t, got, model.Scan(winnow.Range{}, now))
		for _, e := range got {
			WantValue(t, k, e.Key, string(e.Value))
		}
	}
}

func wantHistory(t *testing.T, db *winnow.DB, want []winnow.Op) {
	for change, err := range db.Changes(t.Context(), db.Stats().Feed.Oldest) {
		Must(t, err)
		for _, op := range change.Ops {
			if fmt.Sprint(op) != fmt.Sprint(want[0]) {
				t.Fatalf("the feed gives %v, want %v", op, want[0])
			}
			want = want[1:]
		}
		if len(want) == 0 {
			return
		}
	}
}

// wantEveryFeatureOfFormat2 checks that the files show all that the format adds, and that their filters are understood.
func wantEveryFeatureOfFormat2(t *testing.T, db *winnow.DB, store DirImage) {
	stats := db.Stats()
	seen := map[string]bool{"live log": stats.MemtableBytes > 0, "kept history": len(store.Names(manifest.PastLogExt)) > 0}
	note := func(feature string, has bool) { seen[feature] = seen[feature] || has }
	for _, name := range store.Names(manifest.BlobExt) {
		note("blob file", bytes.HasPrefix(store[name], []byte("winnowBL")))
		note("log as a blob file", bytes.HasPrefix(store[name], []byte("winnowLG")) || stats.Encrypted)
	}
	for _, k := range Keyspaces(db).All {
		for _, table := range k.Version.Tables() {
			note("keyspace", table.Keyspace > 0)
			note("operands", table.Operands > 0)
			note("deletions of both kinds", table.Deletions > 0 && table.RangeDeletions > 0)
			note("blobs under zstd", table.BlobBytes > 0 && table.Compression == int64(sstable.Zstd))
			r, err := table.Reader()
			Must(t, err)
			regions, err := r.Layout()
			Must(t, err)
			for _, region := range regions {
				note("symbols", region.Kind == "symbols")
				block := store[filepath.Base(table.Path())][region.Offset:][:region.Size]
				note("columns that use symbols", stats.Encrypted || region.Kind == "data" && block[len(block)-5] == 3 && block[0] < 128 && block[1] > 0)
				for _, kind := range []string{"Ribbon", "automatic prefixes", "SipHash"} {
					note(kind, strings.Contains(region.Detail, kind))
				}
			}
		}
	}
	rows := KeyspaceOf(t, db, "rows", nil)
	for user := range 200 {
		got, err := ScanAll(rows.Scan(winnow.Prefix(fmt.Appendf(nil, "user/%d/", user))))
		if WantValue(t, rows, fmt.Appendf(nil, "user/%d/8", user), ""); err != nil || len(got) != 8*(1-user%2) {
			t.Fatalf("user %d has %d rows: %v", user, len(got), err)
		}
	}
	f := db.Stats().Filter
	note("filters that turn away scans and lookups", f.ScanSkips > 80 && f.Skips-f.ScanSkips > 180)
	for feature, has := range seen {
		if !has {
			t.Errorf("the store does not show this: %s", feature)
		}
	}
}
