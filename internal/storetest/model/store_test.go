package model

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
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

// TestStoreMatchesModel compares every operation with a sorted map, in stores that draw from every feature.
// For a long run: go test ./internal/storetest/model -run MatchesModel -rapid.checks=5000 -rapid.seed=0
func TestStoreMatchesModel(t *testing.T) {
	seedRapid(t, "120", "150") // rapid does a fifth of the checks under -short
	deepest, features := 0, drawn{}
	Must(t, ErrorOf(CheckNonces()))
	rapid.Check(t, func(rt *rapid.T) {
		m := newMachine(vfs.NewMem(), t.TempDir)
		m.open(rt)
		defer features.add(m)
		defer m.close(rt)
		rt.Repeat(rapid.StateMachineActions(m))
		m.compareStore(rt, m.db)
		Must(rt, m.db.Check(context.Background()))
		deepest = max(deepest, m.deepest)
	})
	if testing.Short() {
		return
	}
	if features.wantEveryFeature(t); deepest < 3 {
		t.Errorf("no tree had more than %d levels in use", deepest)
	}
}

// A machine runs operations on a store and on its model. Its exported methods are the actions.
type machine struct {
	fsys      *faultfs.Injector
	scratch   func() string
	clock     FakeClock
	db        *winnow.DB
	space     *space // that the next action uses
	spaces    []*space
	canMerge  bool
	merging   bool // few keys, and many merges
	snapshots []trackedSnapshot
	cursors   []*cursor
	txns      []*trackedTxn
	deepest   int
	tweaks    []Tweak
	drained   [][]byte

	dense      bool
	format     int
	key        []byte // of encryption, or nil
	search     Search // in all that an encrypted store writes
	history    int64
	consumer   consumer
	follower   *winnow.DB   // read-only
	neighbours []*winnow.DB // under the same Memory
	bucket     *faultfs.Injector
	effects    map[string]bool // of everyFeature
}

func newMachine(fsys vfs.FS, scratch func() string, tweaks ...Tweak) *machine {
	first := &space{model: newChains(winnow.Concat())}
	return &machine{
		fsys: faultfs.Inject(fsys, nil), scratch: scratch, tweaks: tweaks, space: first, spaces: []*space{first},
		search: Search{Secrets: [][]byte{[]byte("long/prefix"), []byte(lastBytes.Name)}}, consumer: consumer{replica: map[string]chains{}}, effects: map[string]bool{},
	}
}

// A sight is a way to read a keyspace, and what it should show.
type sight struct {
	Readable
	model chains
	time  time.Time
}

func (m *machine) present() sight { return sight{m.space.Keyspace, m.space.model, m.clock.Now()} }

var keyParts = []string{"", "\x00", "\xff", "a", "b", "c/", "/", "\x00\x00", "\xff\xff", strings.Repeat("long/prefix", 12)}

func drawKey(t *rapid.T) []byte {
	return []byte(strings.Join(rapid.SliceOfN(rapid.SampledFrom(keyParts), 0, 3).Draw(t, "key"), ""))
}

func (m *machine) drawKey(t *rapid.T) []byte {
	if m.merging {
		return []byte(rapid.SampledFrom(keyParts).Draw(t, "key"))
	}
	return drawKey(t)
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
	op := winnow.Op{Kind: winnow.OpPut, Key: m.drawKey(t), Value: drawValue(t)}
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
	kind := rapid.IntRange(0, 11).Draw(t, "op")
	switch kind {
	case 9, 10:
		return winnow.Op{Kind: winnow.OpDelete, Key: m.drawKey(t)}, nil
	case 11:
		return winnow.Op{Kind: winnow.OpDeleteRange, Range: drawRange(t)}, nil
	}
	op, opts := m.drawPut(t)
	if m.canMerge && (kind >= 7 || m.merging && kind >= 2) {
		op.Kind = winnow.OpMerge
	}
	return op, opts
}

func drawCompression(t *rapid.T) winnow.Compression {
	return rapid.SampledFrom([]winnow.Compression{winnow.S2, winnow.NoCompression, winnow.NoCompression, winnow.Zstd}).Draw(t, "compression")
}

func drawFilter(t *rapid.T) winnow.FilterOptions {
	return rapid.SampledFrom([]winnow.FilterOptions{
		{}, {Keyed: true}, {Disabled: true}, {BitsPerKey: 1, Uniform: true}, {WastedReadsPerMiss: 0.01},
		{Prefix: winnow.FixedPrefix(1)}, {Prefix: winnow.FixedPrefix(2), Keyed: true}, {Prefix: winnow.DelimitedPrefix('/', 1)},
	}).Draw(t, "filter")
}

func (m *machine) open(t *rapid.T) {
	opts := Tiny()
	opts.Now = m.clock.Now
	opts.Sync = rapid.Bool().Draw(t, "sync")
	opts.Compression, opts.Filter = drawCompression(t), drawFilter(t)
	m.drawFormat(t, opts)
	m.drawMemory(t, opts)
	minBlobSize := rapid.SampledFrom([]int{2048, 2048, 40, 1}).Draw(t, "least size of a blob")
	tweaks := []Tweak{OnFS(m.fsys), Stepped, OpenTables(3), ManifestRoom(300), MinBlobSize(minBlobSize)}
	if rapid.Bool().Draw(t, "jobs in parts") {
		tweaks = append(tweaks, PartSize(600))
	}
	db, err := TryOpen("store", opts, append(tweaks, m.tweaks...)...)
	Must(t, err)
	m.note("upgrade", m.format == 1 && opts.Format == 2)
	m.db, m.format = db, db.Stats().Format
	m.note("format 1", m.format == 1)
	for _, s := range m.spaces {
		s.Keyspace = handleOf(t, db, s)
	}
}

func (m *machine) Check(*rapid.T) {
	used, stats := 0, m.db.Stats()
	m.note("keyspaces", len(stats.Keyspaces) > 1)
	m.note("operands in tables", slices.ContainsFunc(stats.Keyspaces, func(k winnow.KeyspaceStats) bool { return k.Operands > 0 }))
	m.note("blob files", stats.Blobs.Files > 0)
	m.note("dense filters", stats.Filter.DenseBytes > 0)
	for _, l := range stats.Levels {
		used += min(l.Runs, 1)
	}
	m.deepest = max(m.deepest, used)
}

func (m *machine) Write(t *rapid.T) {
	for range rapid.IntRange(1, 6).Draw(t, "writes") {
		op, opts := m.drawOp(t)
		Must(t, Perform(m.space, op, opts...))
		m.applied(m.space, op)
	}
}

// applied brings the model up to date with a committed operation.
func (m *machine) applied(s *space, op winnow.Op) {
	s.model.apply(op, m.clock.Now(), false)
	m.note("expiry", op.Expiry.After(m.clock.Now()))
	for _, txn := range m.txns {
		txn.in[s].missed = append(txn.in[s].missed, op)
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
		Must(t, Perform(m.space, op))
		m.applied(m.space, op)
	}
}

func (m *machine) WriteBatch(t *rapid.T) {
	var b winnow.Batch
	var ops []winnow.Op
	var spaces []*space
	for range rapid.IntRange(0, 12).Draw(t, "ops") {
		op, opts := m.drawOp(t)
		s := rapid.SampledFrom(m.spaces).Draw(t, "keyspace")
		Must(t, Perform(BatchWriter{Batch: b.In(s.Keyspace)}, op, opts...))
		ops, spaces = append(ops, op), append(spaces, s)
	}
	for range rapid.IntRange(1, 2).Draw(t, "times") {
		Must(t, m.db.Write(&b))
		for i, op := range ops {
			m.applied(spaces[i], op)
		}
	}
}

func (m *machine) Conditional(t *rapid.T) {
	op, opts := m.drawPut(t)
	old, present := m.space.model.Get(op.Key, m.clock.Now())
	var done, want bool
	var err error
	if rapid.Bool().Draw(t, "swap") {
		guess := rapid.SampledFrom([][]byte{old.Value, nil, []byte("other")}).Draw(t, "old")
		done, err = m.space.CompareAndSwap(op.Key, guess, op.Value, opts...)
		want = present && bytes.Equal(guess, old.Value)
	} else {
		done, err = m.space.PutIfAbsent(op.Key, op.Value, opts...)
		want = !present
	}
	if Must(t, err); done != want {
		t.Fatalf("conditional put of %q returned %v", op.Key, done)
	}
	if done {
		m.applied(m.space, op)
	}
}

func (m *machine) Load(t *rapid.T) {
	if m.dense && !m.merging && rapid.IntRange(0, 3).Draw(t, "many") == 3 {
		m.manyRows(t)
		return
	}
	var opts []winnow.LoadOption
	var ops []winnow.Op
	if rapid.IntRange(0, 7).Draw(t, "replace") == 7 {
		opts = append(opts, winnow.ReplaceAll())
		ops = append(ops, winnow.Op{Kind: winnow.OpDeleteRange})
	}
	l := m.space.NewLoader(opts...)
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
	if m.commitLoad(t, l, ops); int(l.Duplicates()) != puts-len(distinct) {
		t.Fatalf("%d duplicates, want %d", l.Duplicates(), puts-len(distinct))
	}
}

func (m *machine) commitLoad(t *rapid.T, l *winnow.Loader, ops []winnow.Op) {
	Must(t, l.Commit(context.Background()))
	m.note("loads", len(ops) > 0)
	m.consumer.mayMeetGap = true
	for _, op := range ops {
		m.applied(m.space, op)
	}
}

func (m *machine) Maintain(t *rapid.T) {
	switch rapid.IntRange(0, 7).Draw(t, "what") {
	case 0, 1:
		Must(t, m.db.Flush())
	case 2:
		Must(t, m.space.Compact(context.Background(), drawRange(t)))
	case 3:
		if Must(t, m.db.Sync()); m.format == 2 && len(m.cursors) == 0 && rapid.IntRange(0, 3).Draw(t, "erase") == 3 { // which waits for iterators
			Must(t, EraseStepped(m.db))
			m.consumer.mayMeetGap = true
		}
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
	m.compareStore(t, m.db)
}

// A trackedSnapshot is an open snapshot, and what it should show.
type trackedSnapshot struct {
	*winnow.Snapshot
	models map[*space]chains
	time   time.Time
}

func (s trackedSnapshot) sight(in *space) sight {
	return sight{s.In(in.Keyspace), s.models[in], s.time}
}

func (m *machine) Snapshot(t *rapid.T) {
	if len(m.snapshots) < 5 && rapid.Bool().Draw(t, "new") {
		snapshot := trackedSnapshot{m.db.NewSnapshot(), map[*space]chains{}, m.clock.Now()}
		for _, s := range m.spaces {
			snapshot.models[s] = s.model.clone()
		}
		m.snapshots = append(m.snapshots, snapshot)
	} else if len(m.snapshots) > 0 {
		i := rapid.IntRange(0, len(m.snapshots)-1).Draw(t, "snapshot")
		for _, s := range m.spaces {
			m.compareAll(t, m.snapshots[i].sight(s))
		}
		Must(t, m.snapshots[i].Close())
		m.snapshots = slices.Delete(m.snapshots, i, i+1)
	}
}

func (m *machine) drawSight(t *rapid.T) sight {
	if i := rapid.IntRange(0, len(m.snapshots)).Draw(t, "sight"); i > 0 {
		return m.snapshots[i-1].sight(m.space)
	}
	return m.present()
}

func (m *machine) Lookup(t *rapid.T) {
	s := m.drawSight(t)
	compareKeys(t, s, rapid.SliceOfN(rapid.Custom(m.drawKey), 0, 20).Draw(t, "keys"))
	key := m.drawKey(t)
	trace, err := m.space.Explain(key)
	if _, want := m.space.model.Get(key, m.clock.Now()); err != nil || trace.Found != want {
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
	entries, err := ScanAll(m.space.Scan(r))
	Must(t, err)
	if trace, err := m.space.ExplainRange(r); err != nil || trace.Keys != int64(len(entries)) {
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
	got, err = ScanAll(s.Scan(r, winnow.KeysOnly()))
	Must(t, err)
	for i := range want {
		want[i].Value = nil
	}
	WantEntries(t, got, want)
}

func (m *machine) compareAll(t *rapid.T, s sight) {
	compareRange(t, s, winnow.Range{})
	var keys [][]byte
	for k := range s.model.parts {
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
