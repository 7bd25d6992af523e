package winnow

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// layeredKeys is the range that putLayers covers. Only its even keys are stored.
const layeredKeys = 24_000

// putLayers makes three runs that overlap, in a stepped store.
func putLayers(t *testing.T, db *DB) {
	for layer := range 3 {
		putRange(t, db, 2*layer, layeredKeys, 6, []byte("value"))
		must(t, db.Flush())
	}
}

func layeredStore(t *testing.T, f FilterOptions) *DB {
	db := memStore(t, &Options{MemoryBudget: 16 << 20, Filter: f}, stepped)
	putLayers(t, db)
	return db
}

// falsePositives returns the absent keys of a layered store that some filter passes.
func falsePositives(t *testing.T, db *DB) (passed []int) {
	for i := 1; i < layeredKeys; i += 2 {
		trace, err := db.Explain(key(i))
		if must(t, err); slices.ContainsFunc(trace.Steps, func(s Step) bool { return s.Outcome == OutcomeFalsePositive }) {
			passed = append(passed, i)
		}
	}
	return passed
}

func TestOnlyFalsePositivesReadABlock(t *testing.T) {
	calls := map[string]func(*DB, []byte) bool{
		"Has":         func(db *DB, k []byte) bool { found, err := db.Has(k); return !found && err == nil },
		"GetMany":     func(db *DB, k []byte) bool { v, err := db.GetMany([][]byte{k}); return err == nil && v[0] == nil },
		"PutIfAbsent": func(db *DB, k []byte) bool { stored, err := db.PutIfAbsent(k, nil); return stored && err == nil },
	}
	for name, absent := range calls {
		db := layeredStore(t, FilterOptions{})
		for i := 5; i < layeredKeys-7; i += 2 { // within every run
			if !absent(db, key(i)) {
				t.Fatalf("%s did not find key %d absent", name, i)
			}
		}
		s, misses := db.Stats(), int64(layeredKeys-12)/2
		if f := s.Filter; s.BlocksRead != f.FalsePositives || f.Probes != 3*misses || f.Skips != f.Probes-f.FalsePositives || f.ObservedRate > 0.015 {
			t.Errorf("%d calls of %s read %d blocks, with filters %+v", misses, name, s.BlocksRead, f)
		}
	}
}

func TestPrefixFiltersLetScansSkipTables(t *testing.T) {
	user := func(i int) []byte { return fmt.Appendf(nil, "u/%05d/", i) }
	for name, rule := range map[string]PrefixRule{"fixed": FixedPrefix(8), "delimited": DelimitedPrefix('/', 2), "none": {}} {
		db := memStore(t, &Options{MemoryBudget: 16 << 20, Filter: FilterOptions{Prefix: rule}}, stepped)
		for layer := range 3 {
			for i := 2 * layer; i < 3000; i += 6 {
				must(t, errors.Join(db.Put(append(user(i), 'a'), nil), db.Put(append(user(i), 'b'), nil)))
			}
			must(t, db.Flush())
		}
		scan := func(r Range, want int, mode IterOption) {
			if entries, err := scanAll(db.Scan(r, mode)); len(entries) != want || err != nil {
				t.Fatalf("%s: a scan of %q gives %d keys and %v, want %d", name, r, len(entries), err, want)
			}
		}
		for i := 1; i < 3000; i += 2 {
			scan(Prefix(user(i)), 0, IterOption{reverse: i%4 == 1})
		}
		s := db.Stats()
		if rule.set && (s.BlocksRead > 150 || s.Filter.Skips < 4300) || !rule.set && s.BlocksRead < 4400 {
			t.Errorf("%s: 1,500 empty scans read %d blocks and skipped %d tables", name, s.BlocksRead, s.Filter.Skips)
		}
		for i := 0; i < 3000; i += 2 {
			scan(Prefix(user(i)), 2, IterOption{reverse: i%4 == 0})
		}
		scan(Prefix([]byte("u/0001")), 10, IterOption{}) // wider than a prefix
		scan(Range{user(1), user(3)}, 2, IterOption{})
	}
}

func TestGetManyReadsEachBlockOnce(t *testing.T) {
	db := layeredStore(t, FilterOptions{})
	must(t, errorOf(scanAll(db.Scan(Range{}))))
	blocks := db.Stats().BlocksRead
	var keys [][]byte
	for i := range 2 * layeredKeys { // each twice, in no order
		keys = append(keys, key(i*7919%layeredKeys))
	}
	values, err := db.GetMany(keys)
	must(t, err)
	for i, value := range values {
		if stored := i*7919%2 == 0; stored != (value != nil) || stored && string(value) != "value" {
			t.Fatalf("%s has the value %q", keys[i], value)
		}
	}
	if read := db.Stats().BlocksRead - blocks; read != blocks {
		t.Errorf("GetMany made %d reads of %d blocks", read, blocks)
	}
}

func TestKeyedStoresPassDifferentAbsentKeys(t *testing.T) {
	skipIfShort(t)
	shared := func(f FilterOptions) (n, of int) {
		mine, theirs := falsePositives(t, layeredStore(t, f)), falsePositives(t, layeredStore(t, f))
		for _, i := range mine {
			if slices.Contains(theirs, i) {
				n++
			}
		}
		return n, len(mine)
	}
	if n, of := shared(FilterOptions{}); n != of || of == 0 {
		t.Errorf("two plain stores share %d of %d false positives", n, of)
	}
	if n, of := shared(FilterOptions{Keyed: true}); n > of/5 || of > 600 {
		t.Errorf("two keyed stores share %d of %d false positives", n, of)
	}
}

func TestFilterOptionsChangeNoAnswerAndCompactAppliesThem(t *testing.T) {
	skipIfShort(t)
	fsys, want := vfs.NewMem(), model{}
	all := []FilterOptions{
		{Prefix: FixedPrefix(11)}, {Keyed: true, BitsPerKey: 20}, {Disabled: true}, {Prefix: DelimitedPrefix('0', 6), Keyed: true},
		{BitsPerKey: 1, Uniform: true}, {WastedReadsPerMiss: 1e-4, Prefix: FixedPrefix(10)},
	}
	reopen := func(f FilterOptions) *DB {
		return openStore(t, "store", &Options{MemoryBudget: 1 << 20, Filter: f}, onFS(fsys), stepped)
	}
	compare := func(db *DB) {
		for i := range 7000 {
			wantValue(t, db, key(i), string(want[string(key(i))].Value))
		}
		got := []Entry{}
		for i := 0; i < 7000; i += 10 {
			entries, err := scanAll(db.Scan(Prefix(key(i)[:11])))
			must(t, err)
			got = append(got, entries...)
		}
		wantEntries(t, got, want.scan(Range{}, time.Time{}))
	}
	for round, f := range all { // each leaves a table, and reads those of the others
		db := reopen(f)
		for i := round; i < 7000; i += 7 {
			op := Op{Kind: OpPut, Key: key(i), Value: key(round)}
			if i%100 < 20 {
				op = Op{Kind: OpDelete, Key: key(max(i-1, 0))}
			}
			must(t, perform(db, op))
			want.apply(op, time.Time{})
		}
		compare(db)
		must(t, db.Close())
	}
	for i, bits := range []float64{10, 20, 0, 10, 1, 25} { // the last is 22.5, and room for runs to come
		db := reopen(all[i])
		must(t, db.Compact(t.Context(), Range{}))
		compare(db)
		f := db.Stats().Filter
		if prefixed := f.Keys > int64(len(want)); math.Abs(f.BitsPerKey-bits) > 0.1*bits || prefixed != all[i].Prefix.set || (f.Skips > 0) != (bits > 0) {
			t.Errorf("after Compact under %+v the filters are %+v", all[i], f)
		}
		must(t, db.Close())
	}
}

func TestExplainTellsEachOutcome(t *testing.T) {
	clock := new(fakeClock)
	db := memStore(t, &Options{MemoryBudget: 16 << 20, Now: clock.now}, stepped)
	putRange(t, db, 0, layeredKeys, 2, []byte("value"))
	must(t, db.Compact(t.Context(), Range{}))
	passed := falsePositives(t, db)[10]
	must(t, errors.Join(db.Delete(key(2)), db.Put(key(4), nil, WithTTL(time.Second)), db.DeleteRange(Range{key(6), key(9)}), db.Flush()))
	must(t, errors.Join(db.Put(key(10), nil), db.Delete(key(12))))
	clock.advance(time.Second)
	for i, want := range map[int]string{
		10:          "found 0",
		12:          "deleted 0",
		2:           "not there 0, deleted 1",
		4:           "not there 0, expired 1",
		8:           "not there 0, deleted 0",
		3:           "not there 0, filter said no 0, filter said no 0",
		14:          "not there 0, out of range 0, found 1",
		passed:      "not there 0, out of range 0, false positive 1",
		layeredKeys: "not there 0, out of range 0, out of range 0",
	} {
		trace, err := db.Explain(key(i))
		must(t, err)
		var steps []string
		for n, s := range trace.Steps {
			steps = append(steps, fmt.Sprint(s.Outcome, " ", s.Blocks))
			if s.Level != []int{-1, 0, manifest.Levels - 1}[n] || (s.Bytes > 0) != (s.Blocks > 0) || (s.File == "") != (n == 0 || s.Outcome == OutcomeOutOfRange) {
				t.Errorf("key %d has the step %+v", i, s)
			}
		}
		if got := strings.Join(steps, ", "); got != want || trace.Found != strings.Contains(want, "found") || !bytes.Equal(trace.Key, key(i)) {
			t.Errorf("key %d: %s (found: %v); want %s", i, got, trace.Found, want)
		}
	}
}

func TestTraceReadsAsATable(t *testing.T) {
	got := Trace{Key: []byte("a\x1b[2J"), Found: true, Steps: []Step{
		{Level: -1, Outcome: OutcomeNotThere},
		{Level: 0, File: "000012.sst", Outcome: OutcomeFilterSaidNo},
		{Level: 6, File: "000007.sst", Outcome: OutcomeFound, Blocks: 1, Bytes: 1500},
	}}.String()
	want := `WHERE     TABLE       OUTCOME         BLOCKS  BYTES
memtable  -           not there       0       0
level 0   000012.sst  filter said no  0       0
level 6   000007.sst  found           1       1500
"a\x1b[2J": found; tables skipped by filters: 1; blocks read: 1 (1500 bytes)
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestEachLevelsObservedRateIsTheExpectedOne(t *testing.T) {
	g := newGrownStore(t, FilterOptions{BitsPerKey: 6})
	g.load(scatteredKey, 0, 10*grownFlush)
	g.put(scatteredKey, 10*grownFlush, 11*grownFlush)
	g.put(scatteredKey, 11*grownFlush, 12*grownFlush)
	g.measure(100_000)
	levels := g.Stats().Levels
	for i, l := range levels {
		switch f := l.Filter; {
		case l.Level != i || l.Runs == 0 && f != FilterStats{}:
			t.Errorf("level %d is %+v", i, l)
		case l.Runs > 0 && (math.Abs(f.ObservedRate/f.ExpectedRate-1) > 0.2 || math.Abs(f.Occupancy-0.5) > 0.1 ||
			f.Keys != l.Entries || math.Abs(float64(f.Probes)/float64(l.Runs)-100_000) > 1000):
			t.Errorf("level %d has %d runs, with filters %+v", i, l.Runs, f)
		}
	}
	if top, last := levels[0], levels[len(levels)-1]; top.Runs != 2 || top.Filter.BitsPerKey < last.Filter.BitsPerKey+1 {
		t.Errorf("level 0 is %+v, and the last %+v", top, last)
	}
	if n := g.log.count("WARN"); n > 0 {
		t.Errorf("%d warnings about honest keys", n)
	}
}

func TestKeysThatBeatTheFiltersDrawOneWarning(t *testing.T) {
	log := new(logBook)
	db := memStore(t, &Options{MemoryBudget: 16 << 20, Logger: slog.New(log)}, stepped)
	putLayers(t, db)
	chosen := falsePositives(t, db)
	for i := range 10_000 {
		wantValue(t, db, key(chosen[i%len(chosen)]), "")
	}
	if n := log.count("WARN filters pass far more absent keys"); n != 1 {
		t.Errorf("%d warnings in %q", n, log.lines)
	}
}

func TestFiltersLargerThanTheBudgetLoadInPieces(t *testing.T) {
	skipIfShort(t)
	const budget, keys, lookups = 256 << 10, 240_000, 2000
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	fsys.HideMap(true)
	f := FilterOptions{BitsPerKey: 40, Uniform: true}
	db := openStore(t, "store", &Options{MemoryBudget: 64 << 20, Filter: f}, onFS(fsys), stepped)
	for layer := range 2 {
		l := db.NewLoader()
		for i := 2 * layer; i < 2*keys; i += 4 {
			must(t, l.Put(ascendingKey(i), nil))
		}
		must(t, l.Commit(t.Context()))
	}
	must(t, db.Close())
	db = openStore(t, "store", &Options{MemoryBudget: budget, Filter: f}, onFS(fsys), stepped)
	fsys.ResetReads()
	for i := range lookups {
		wantValue(t, db, ascendingKey(i*7919%keys*2+1), "")
	}
	var read int64
	for _, r := range fsys.Reads() {
		read += r.Bytes
	}
	if s := db.Stats(); s.Filter.Bytes < 4*budget || s.CacheBytes > budget || s.Filter.Skips < 2*lookups-10 || read > 2*lookups*4200 {
		t.Errorf("%d lookups in two tables read %d bytes, with %d cached and filters %+v", lookups, read, s.CacheBytes, s.Filter)
	}
}
