package model

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// seedRapid makes a run repeatable, unless the command line asks for other runs.
func seedRapid(t *testing.T, checks, steps string) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": checks, "rapid.steps": steps, "rapid.nofailfile": "true"} {
		if !given[name] {
			Must(t, flag.Lookup(name).Value.Set(value))
		}
	}
}

// TestStoreMatchesModel compares every operation with a sorted map.
// For a long run: go test ./internal/storetest/model -run MatchesModel -rapid.checks=5000 -rapid.seed=0
func TestStoreMatchesModel(t *testing.T) {
	seedRapid(t, "120", "150") // rapid does a fifth of the checks under -short
	deepest := 0
	rapid.Check(t, func(rt *rapid.T) {
		m := &machine{fsys: vfs.NewMem(), model: Model{}, scratch: t.TempDir}
		m.open(rt)
		defer func() { Must(rt, m.db.Close()) }()
		rt.Repeat(rapid.StateMachineActions(m))
		m.compareAll(rt, m.present())
		Must(rt, m.db.Check(context.Background()))
		deepest = max(deepest, m.deepest)
	})
	if deepest < 3 && !testing.Short() {
		t.Errorf("no tree had more than %d levels in use", deepest)
	}
}

// A machine runs operations on a store and on its model. Its exported methods are the actions.
type machine struct {
	fsys      vfs.FS
	scratch   func() string
	clock     FakeClock
	db        *winnow.DB
	model     Model
	snapshots []sight
	cursors   []*cursor
	txns      []*trackedTxn
	deepest   int
	tweaks    []Tweak
	drained   [][]byte
}

// A sight is a way to read the store, and what it should show.
type sight struct {
	Readable
	model Model
	time  time.Time
}

func (m *machine) present() sight { return sight{m.db, m.model, m.clock.Now()} }

var keyParts = []string{"", "\x00", "\xff", "a", "b", "c/", "/", "\x00\x00", "\xff\xff", strings.Repeat("long/prefix", 12)}

func drawKey(t *rapid.T) []byte {
	return []byte(strings.Join(rapid.SliceOfN(rapid.SampledFrom(keyParts), 0, 3).Draw(t, "key"), ""))
}

func drawValue(t *rapid.T) []byte {
	size := rapid.SampledFrom([]int{0, 1, 8, 8, 40, 40, 300, 5000}).Draw(t, "size")
	return bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, size)
}

func drawRange(t *rapid.T) winnow.Range {
	switch rapid.IntRange(0, 5).Draw(t, "shape") {
	case 0:
		return winnow.Range{Start: drawKey(t)}
	case 1, 2:
		return winnow.Range{Start: drawKey(t), End: drawKey(t)}
	}
	return winnow.Prefix(drawKey(t))
}

// drawPut returns a put as the model takes it, and the options that ask for it.
func (m *machine) drawPut(t *rapid.T) (winnow.Op, []winnow.PutOption) {
	op := winnow.Op{Kind: winnow.OpPut, Key: drawKey(t), Value: drawValue(t)}
	ttl := time.Duration(rapid.IntRange(-1, 20).Draw(t, "ttl")) * time.Millisecond
	switch rapid.IntRange(0, 7).Draw(t, "expiry") {
	case 5:
		op.Expiry = m.clock.Now().Add(ttl)
		return op, []winnow.PutOption{winnow.WithExpiry(op.Expiry)}
	case 6:
		if op.Expiry = m.clock.Now().Add(ttl); ttl <= 0 {
			op.Expiry = time.UnixMilli(1)
		}
		return op, []winnow.PutOption{winnow.WithTTL(ttl)}
	case 7:
		op.KeepTTL = true
		return op, []winnow.PutOption{winnow.KeepTTL()}
	}
	return op, nil
}

func (m *machine) drawOp(t *rapid.T) (winnow.Op, []winnow.PutOption) {
	switch rapid.IntRange(0, 11).Draw(t, "op") {
	case 9, 10:
		return winnow.Op{Kind: winnow.OpDelete, Key: drawKey(t)}, nil
	case 11:
		return winnow.Op{Kind: winnow.OpDeleteRange, Range: drawRange(t)}, nil
	}
	return m.drawPut(t)
}

func (m *machine) open(t *rapid.T) {
	opts := Tiny()
	opts.Now = m.clock.Now
	opts.Sync = rapid.Bool().Draw(t, "sync")
	opts.Compression = rapid.SampledFrom([]winnow.Compression{winnow.S2, winnow.NoCompression, winnow.NoCompression, winnow.Zstd}).Draw(t, "compression")
	opts.Filter = rapid.SampledFrom([]winnow.FilterOptions{
		{}, {Keyed: true}, {Disabled: true}, {BitsPerKey: 1, Uniform: true}, {WastedReadsPerMiss: 0.01},
		{Prefix: winnow.FixedPrefix(1)}, {Prefix: winnow.FixedPrefix(2), Keyed: true}, {Prefix: winnow.DelimitedPrefix('/', 1)},
	}).Draw(t, "filter")
	opts.Format = rapid.SampledFrom([]int{0, 0, 1, 2}).Draw(t, "format")
	opts.Filter.Dense = opts.Format == 2 && rapid.Bool().Draw(t, "dense")
	minBlobSize := rapid.SampledFrom([]int{2048, 2048, 40, 1}).Draw(t, "least size of a blob")
	tweaks := []Tweak{OnFS(m.fsys), Stepped, OpenTables(3), ManifestRoom(300), MinBlobSize(minBlobSize)}
	db, err := TryOpen("store", opts, append(tweaks, m.tweaks...)...)
	Must(t, err)
	m.db = db
}

func (m *machine) Check(*rapid.T) {
	used := 0
	for _, l := range m.db.Stats().Levels {
		used += min(l.Runs, 1)
	}
	m.deepest = max(m.deepest, used)
}

func (m *machine) Write(t *rapid.T) {
	for range rapid.IntRange(1, 6).Draw(t, "writes") {
		op, opts := m.drawOp(t)
		Must(t, Perform(m.db, op, opts...))
		m.applied(op)
	}
}

// applied brings the model up to date with a committed operation.
func (m *machine) applied(op winnow.Op) {
	m.model.Apply(op, m.clock.Now())
	for _, txn := range m.txns {
		txn.missed = append(txn.missed, op)
	}
}

// Fill writes enough at once for the tree to grow levels.
func (m *machine) Fill(t *rapid.T) {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	for range rapid.IntRange(10, 150).Draw(t, "count") {
		op := winnow.Op{Kind: winnow.OpPut, Value: make([]byte, r.IntN(300))}
		for range 3 + r.IntN(2) {
			op.Key = append(op.Key, keyParts[r.IntN(len(keyParts))]...)
		}
		for i := range op.Value {
			op.Value[i] = byte(r.Uint32())
		}
		Must(t, Perform(m.db, op))
		m.applied(op)
	}
}

func (m *machine) WriteBatch(t *rapid.T) {
	var b winnow.Batch
	var ops []winnow.Op
	for range rapid.IntRange(0, 12).Draw(t, "ops") {
		op, opts := m.drawOp(t)
		Must(t, Perform(BatchWriter{Batch: &b}, op, opts...))
		ops = append(ops, op)
	}
	for range rapid.IntRange(1, 2).Draw(t, "times") {
		Must(t, m.db.Write(&b))
		for _, op := range ops {
			m.applied(op)
		}
	}
}

func (m *machine) Conditional(t *rapid.T) {
	op, opts := m.drawPut(t)
	old, present := m.model.Get(op.Key, m.clock.Now())
	var done, want bool
	var err error
	if rapid.Bool().Draw(t, "swap") {
		guess := rapid.SampledFrom([][]byte{old.Value, nil, []byte("other")}).Draw(t, "old")
		done, err = m.db.CompareAndSwap(op.Key, guess, op.Value, opts...)
		want = present && bytes.Equal(guess, old.Value)
	} else {
		done, err = m.db.PutIfAbsent(op.Key, op.Value, opts...)
		want = !present
	}
	if Must(t, err); done != want {
		t.Fatalf("conditional put of %q returned %v", op.Key, done)
	}
	if done {
		m.applied(op)
	}
}

func (m *machine) Load(t *rapid.T) {
	var opts []winnow.LoadOption
	var ops []winnow.Op
	if rapid.IntRange(0, 7).Draw(t, "replace") == 7 {
		opts = append(opts, winnow.ReplaceAll())
		ops = append(ops, winnow.Op{Kind: winnow.OpDeleteRange})
	}
	l := m.db.NewLoader(opts...)
	distinct := map[string]bool{}
	puts := 0
	defer l.Close()
	for range rapid.IntRange(0, 40).Draw(t, "puts") {
		if op, opts := m.drawPut(t); !op.KeepTTL {
			Must(t, l.Put(op.Key, op.Value, opts...))
			ops = append(ops, op)
			distinct[string(op.Key)] = true
			puts++
		}
	}
	if rapid.IntRange(0, 5).Draw(t, "abandon") == 5 {
		return
	}
	if Must(t, l.Commit(context.Background())); int(l.Duplicates()) != puts-len(distinct) {
		t.Fatalf("%d duplicates, want %d", l.Duplicates(), puts-len(distinct))
	}
	for _, op := range ops {
		m.applied(op)
	}
}

func (m *machine) Maintain(t *rapid.T) {
	switch rapid.IntRange(0, 7).Draw(t, "what") {
	case 0, 1:
		Must(t, m.db.Flush())
	case 2:
		Must(t, m.db.Compact(context.Background(), drawRange(t)))
	case 3:
		Must(t, m.db.Sync())
	case 4:
		m.clock.Advance(time.Duration(rapid.IntRange(1, 8).Draw(t, "ms")) * time.Millisecond)
	default:
		Must(t, m.db.WaitForCompaction(context.Background()))
	}
}

func (m *machine) Background(t *rapid.T) {
	for range rapid.IntRange(1, 12).Draw(t, "steps") {
		Step(m.db)
	}
	Must(t, m.db.Health())
}

func (m *machine) Reopen(t *rapid.T) {
	if rapid.IntRange(0, 3).Draw(t, "really") < 3 {
		t.Skip()
	}
	Must(t, m.db.Close())
	m.snapshots = nil
	m.cursors = nil
	m.txns = nil
	m.open(t)
	m.compareAll(t, m.present())
}

// Copy compares a second reader, a checkpoint or a restored backup with the model.
func (m *machine) Copy(t *rapid.T) {
	ctx := context.Background()
	dir := "store"
	fsys := m.fsys
	want := m.present()
	switch rapid.IntRange(0, 30).Draw(t, "how") {
	case 29:
		dir = filepath.Join(m.scratch(), "checkpoint")
		fsys = vfs.OS
		defer os.RemoveAll(dir)
		Must(t, m.db.Checkpoint(ctx, dir))
	case 30:
		dir = m.scratch()
		fsys = vfs.OS
		defer os.RemoveAll(dir)
		var stream bytes.Buffer
		Must(t, errors.Join(m.db.Backup(ctx, &stream), winnow.Restore(ctx, dir, &stream)))
	}
	db, err := TryOpen(dir, &winnow.Options{ReadOnly: true, Now: m.clock.Now, MemtableSize: 8 << 10}, OnFS(fsys))
	Must(t, err)
	m.compareAll(t, sight{db, want.model, want.time})
	Must(t, db.Close())
}

func (m *machine) Snapshot(t *rapid.T) {
	if len(m.snapshots) < 5 && rapid.Bool().Draw(t, "new") {
		m.snapshots = append(m.snapshots, sight{m.db.NewSnapshot(), maps.Clone(m.model), m.clock.Now()})
	} else if len(m.snapshots) > 0 {
		i := rapid.IntRange(0, len(m.snapshots)-1).Draw(t, "snapshot")
		m.compareAll(t, m.snapshots[i])
		Must(t, m.snapshots[i].Readable.(*winnow.Snapshot).Close())
		m.snapshots = slices.Delete(m.snapshots, i, i+1)
	}
}

func (m *machine) drawSight(t *rapid.T) sight {
	return rapid.SampledFrom(append([]sight{m.present()}, m.snapshots...)).Draw(t, "sight")
}

func (m *machine) Lookup(t *rapid.T) {
	s := m.drawSight(t)
	compareKeys(t, s, rapid.SliceOfN(rapid.Custom(drawKey), 0, 20).Draw(t, "keys"))
	key := drawKey(t)
	trace, err := m.db.Explain(key)
	if _, want := m.model.Get(key, m.clock.Now()); err != nil || trace.Found != want {
		t.Fatalf("Explain: %v, %v", trace, err)
	}
}

func compareKeys(t *rapid.T, s sight, keys [][]byte) {
	many, err := s.GetMany(keys)
	Must(t, err)
	for i, key := range keys {
		want, present := s.model.Get(key, s.time)
		value, err1 := s.Get(key)
		appended, err2 := s.GetAppend([]byte("x"), key)
		withExpiry, expiry, err3 := s.GetWithExpiry(key)
		has, err4 := s.Has(key)
		for _, err := range []error{err1, err2, err3} {
			if present && err != nil || !present && !errors.Is(err, winnow.ErrNotFound) {
				t.Fatalf("reading %q, present %v: %v", key, present, err)
			}
		}
		if Must(t, err4); has != present || (many[i] != nil) != present || (value != nil) != present || !expiry.Equal(want.Expiry) {
			t.Fatalf("%q: Has %v, GetMany %.20q, expiry %v; want present %v, expiry %v", key, has, many[i], expiry, present, want.Expiry)
		}
		for _, got := range [][]byte{value, appended[1:], withExpiry, many[i]} {
			if !bytes.Equal(got, want.Value) {
				t.Fatalf("%q is %.20q, want %.20q", key, got, want.Value)
			}
		}
	}
}

func (m *machine) Scan(t *rapid.T) {
	r := drawRange(t)
	compareRange(t, m.drawSight(t), r)
	entries, err := ScanAll(m.db.Scan(r))
	Must(t, err)
	if trace, err := m.db.ExplainRange(r); err != nil || trace.Keys != int64(len(entries)) {
		t.Fatalf("ExplainRange of %d keys: %v, %v", len(entries), trace, err)
	}
}

func compareRange(t *rapid.T, s sight, r winnow.Range) {
	want := s.model.Scan(r, s.time)
	got, err := ScanAll(s.Scan(r))
	Must(t, err)
	WantEntries(t, got, want)
	got, err = ScanAll(s.Scan(r, winnow.Reverse()))
	Must(t, err)
	slices.Reverse(got)
	WantEntries(t, got, want)
}

func (m *machine) compareAll(t *rapid.T, s sight) {
	compareRange(t, s, winnow.Range{})
	var keys [][]byte
	for k := range s.model {
		keys = append(keys, []byte(k))
	}
	many, err := s.GetMany(keys)
	Must(t, err)
	for i, key := range keys {
		if want, present := s.model.Get(key, s.time); (many[i] != nil) != present || !bytes.Equal(many[i], want.Value) {
			t.Fatalf("%q is %.20q, want %.20q", key, many[i], want.Value)
		}
	}
}

// A cursor is an open iterator and the entries that it should go over.
type cursor struct {
	*winnow.Iterator
	entries []winnow.Entry
	at      int
	step    int // -1 under Reverse
	moved   bool
}

func newCursor(t *rapid.T, s sight, r winnow.Range) *cursor {
	if rapid.Bool().Draw(t, "reverse") {
		return &cursor{s.NewIterator(r, winnow.Reverse()), s.model.Scan(r, s.time), -1, -1, false}
	}
	return &cursor{s.NewIterator(r), s.model.Scan(r, s.time), -1, +1, false}
}

func (c *cursor) valid() bool { return c.at >= 0 && c.at < len(c.entries) }

func (c *cursor) move(t *rapid.T) {
	ends := map[int]int{+1: 0, -1: len(c.entries) - 1}
	seek := func(key []byte) int {
		i, _ := slices.BinarySearchFunc(c.entries, key, func(e winnow.Entry, k []byte) int { return bytes.Compare(e.Key, k) })
		return i
	}
	var ok bool
	switch move := rapid.IntRange(0, 9).Draw(t, "move"); {
	case move == 6:
		ok = c.First()
		c.at = ends[c.step]
	case move == 7:
		ok = c.Last()
		c.at = ends[-c.step]
	case move == 8 || !c.valid() && move < 3:
		key := drawKey(t)
		ok = c.SeekGE(key)
		c.at = seek(key)
	case move == 9 || !c.valid() && move < 5:
		key := drawKey(t)
		ok = c.SeekLT(key)
		c.at = seek(key) - 1
	case !c.moved && move == 5:
		ok = c.Next()
		c.at = ends[c.step]
	case !c.valid():
		ok = c.Next() || c.Prev()
	case move%2 == 0:
		ok = c.Next()
		c.at += c.step
	default:
		ok = c.Prev()
		c.at -= c.step
	}
	c.moved = true
	if Must(t, c.Err()); ok != c.valid() || ok != c.Valid() {
		t.Fatalf("the move returned %v at %d of %d", ok, c.at, len(c.entries))
	}
	if ok {
		WantEntries(t, []winnow.Entry{{Key: c.Key(), Value: c.Value(), Expiry: c.Expiry()}}, c.entries[c.at:c.at+1])
	}
}

func (m *machine) Iterate(t *rapid.T) {
	if len(m.cursors) == 0 || rapid.IntRange(0, 2).Draw(t, "new") == 0 {
		r := rapid.SampledFrom([]winnow.Range{{}, drawRange(t)}).Draw(t, "range")
		m.cursors = append(m.cursors, newCursor(t, m.drawSight(t), r))
	}
	c := rapid.SampledFrom(m.cursors).Draw(t, "cursor")
	for range rapid.IntRange(1, 25).Draw(t, "moves") {
		c.move(t)
	}
	if len(m.cursors) > 3 {
		Must(t, m.cursors[0].Close())
		m.cursors = m.cursors[1:]
	}
}
