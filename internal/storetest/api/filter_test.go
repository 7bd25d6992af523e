package api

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

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func layeredStore(t *testing.T, f winnow.FilterOptions) *winnow.DB {
	db := MemStore(t, &winnow.Options{MemoryBudget: 16 << 20, Filter: f}, Stepped)
	PutLayers(t, db)
	return db
}

// falsePositives returns the absent keys of a layered store that some filter passes.
func falsePositives(t *testing.T, db *winnow.DB) (passed []int) {
	for i := 1; i < LayeredKeys; i += 2 {
		trace, err := db.Explain(Key(i))
		if Must(t, err); slices.ContainsFunc(trace.Steps, func(s winnow.Step) bool { return s.Outcome == winnow.OutcomeFalsePositive }) {
			passed = append(passed, i)
		}
	}
	return passed
}

func TestOnlyFalsePositivesReadABlock(t *testing.T) {
	calls := map[string]func(*winnow.DB, []byte) bool{
		"Has": func(db *winnow.DB, k []byte) bool { found, err := db.Has(k); return !found && err == nil },
		"GetMany": func(db *winnow.DB, k []byte) bool {
			v, err := db.GetMany([][]byte{k})
			return err == nil && v[0] == nil
		},
		"PutIfAbsent": func(db *winnow.DB, k []byte) bool { stored, err := db.PutIfAbsent(k, nil); return stored && err == nil },
	}
	for name, absent := range calls {
		db := layeredStore(t, winnow.FilterOptions{})
		for i := 5; i < LayeredKeys-7; i += 2 { // within every run
			if !absent(db, Key(i)) {
				t.Fatalf("%s did not find key %d absent", name, i)
			}
		}
		s := db.Stats()
		misses := int64(LayeredKeys-12) / 2
		if f := s.Filter; s.BlocksRead != f.FalsePositives || f.Probes != 3*misses || f.Skips != f.Probes-f.FalsePositives || f.ObservedRate > 0.015 {
			t.Errorf("%d calls of %s read %d blocks, with filters %+v", misses, name, s.BlocksRead, f)
		}
	}
}

func TestPrefixFiltersLetScansSkipTables(t *testing.T) {
	user := func(i int) []byte { return fmt.Appendf(nil, "u/%05d/", i) }
	for name, rule := range map[string]winnow.PrefixRule{"fixed": winnow.FixedPrefix(8), "delimited": winnow.DelimitedPrefix('/', 2), "none": {}} {
		db := MemStore(t, &winnow.Options{MemoryBudget: 16 << 20, Format: 1, Filter: winnow.FilterOptions{Prefix: rule}}, Stepped)
		for layer := range 3 {
			for i := 2 * layer; i < 3000; i += 6 {
				Must(t, errors.Join(db.Put(append(user(i), 'a'), nil), db.Put(append(user(i), 'b'), nil)))
			}
			Must(t, db.Flush())
		}
		scan := func(r winnow.Range, want int, mode winnow.IterOption) {
			if entries, err := ScanAll(db.Scan(r, mode)); len(entries) != want || err != nil {
				t.Fatalf("%s: a scan of %q gives %d keys and %v, want %d", name, r, len(entries), err, want)
			}
		}
		for i := 1; i < 3000; i += 2 {
			scan(winnow.Prefix(user(i)), 0, ReverseIf(i%4 == 1))
		}
		s := db.Stats()
		if hasPrefix := rule != (winnow.PrefixRule{}); hasPrefix && (s.BlocksRead > 150 || s.Filter.Skips < 4300) || !hasPrefix && s.BlocksRead < 4400 {
			t.Errorf("%s: 1,500 empty scans read %d blocks and skipped %d tables", name, s.BlocksRead, s.Filter.Skips)
		}
		for i := 0; i < 3000; i += 2 {
			scan(winnow.Prefix(user(i)), 2, ReverseIf(i%4 == 0))
		}
		scan(winnow.Prefix([]byte("u/0001")), 10, winnow.IterOption{}) // wider than a prefix
		scan(winnow.Range{Start: user(1), End: user(3)}, 2, winnow.IterOption{})
	}
}

func TestGetManyReadsEachBlockOnce(t *testing.T) {
	db := layeredStore(t, winnow.FilterOptions{})
	Must(t, ErrorOf(ScanAll(db.Scan(winnow.Range{}))))
	blocks := db.Stats().BlocksRead
	var keys [][]byte
	for i := range 2 * LayeredKeys { // each twice, in no order
		keys = append(keys, Key(i*7919%LayeredKeys))
	}
	values, err := db.GetMany(keys)
	Must(t, err)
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
	SkipIfShort(t)
	shared := func(f winnow.FilterOptions) (n, of int) {
		mine, theirs := falsePositives(t, layeredStore(t, f)), falsePositives(t, layeredStore(t, f))
		for _, i := range mine {
			if slices.Contains(theirs, i) {
				n++
			}
		}
		return n, len(mine)
	}
	if n, of := shared(winnow.FilterOptions{}); n != of || of == 0 {
		t.Errorf("two plain stores share %d of %d false positives", n, of)
	}
	if n, of := shared(winnow.FilterOptions{Keyed: true}); n > of/5 || of > 600 {
		t.Errorf("two keyed stores share %d of %d false positives", n, of)
	}
}

func TestFilterOptionsChangeNoAnswerAndCompactAppliesThem(t *testing.T) {
	SkipIfShort(t)
	fsys := vfs.NewMem()
	want := Model{}
	all := []winnow.FilterOptions{
		{Prefix: winnow.FixedPrefix(11)}, {Keyed: true, BitsPerKey: 20}, {Disabled: true}, {Prefix: winnow.DelimitedPrefix('0', 6), Keyed: true},
		{BitsPerKey: 1, Uniform: true}, {WastedReadsPerMiss: 1e-4, Prefix: winnow.FixedPrefix(10)},
	}
	reopen := func(f winnow.FilterOptions) *winnow.DB {
		return OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Filter: f}, OnFS(fsys), Stepped)
	}
	compare := func(db *winnow.DB) {
		for i := range 7000 {
			WantValue(t, db, Key(i), string(want[string(Key(i))].Value))
		}
		got := []winnow.Entry{}
		for i := 0; i < 7000; i += 10 {
			entries, err := ScanAll(db.Scan(winnow.Prefix(Key(i)[:11])))
			Must(t, err)
			got = append(got, entries...)
		}
		WantEntries(t, got, want.Scan(winnow.Range{}, time.Time{}))
	}
	for round, f := range all { // each leaves a table, and reads those of the others
		db := reopen(f)
		for i := round; i < 7000; i += 7 {
			op := winnow.Op{Kind: winnow.OpPut, Key: Key(i), Value: Key(round)}
			if i%100 < 20 {
				op = winnow.Op{Kind: winnow.OpDelete, Key: Key(max(i-1, 0))}
			}
			Must(t, Perform(db, op))
			want.Apply(op, time.Time{})
		}
		compare(db)
		Must(t, db.Close())
	}
	for i, bits := range []float64{10, 20, 0, 10, 1, 25} { // the last is 22.5, and room for runs to come
		db := reopen(all[i])
		Must(t, db.Compact(t.Context(), winnow.Range{}))
		compare(db)
		f := db.Stats().Filter
		if prefixed := f.Keys > int64(len(want)); math.Abs(f.BitsPerKey-bits) > 0.1*bits || prefixed != (all[i].Prefix != winnow.PrefixRule{}) || (f.Skips > 0) != (bits > 0) {
			t.Errorf("after Compact under %+v the filters are %+v", all[i], f)
		}
		Must(t, db.Close())
	}
}

func TestExplainTellsEachOutcome(t *testing.T) {
	clock := new(FakeClock)
	db := MemStore(t, &winnow.Options{MemoryBudget: 16 << 20, Now: clock.Now}, Stepped)
	PutRange(t, db, 0, LayeredKeys, 2, []byte("value"))
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	passed := falsePositives(t, db)[10]
	Must(t, errors.Join(db.Delete(Key(2)), db.Put(Key(4), nil, winnow.WithTTL(time.Second)), db.DeleteRange(winnow.Range{Start: Key(6), End: Key(9)}), db.Flush()))
	Must(t, errors.Join(db.Put(Key(10), nil), db.Delete(Key(12))))
	clock.Advance(time.Second)
	for i, want := range map[int]string{
		10:          "found 0",
		12:          "deleted 0",
		2:           "not there 0, deleted 1",
		4:           "not there 0, expired 1",
		8:           "not there 0, deleted 0",
		3:           "not there 0, filter said no 0, filter said no 0",
		14:          "not there 0, out of range 0, found 1",
		passed:      "not there 0, out of range 0, false positive 1",
		LayeredKeys: "not there 0, out of range 0, out of range 0",
	} {
		trace, err := db.Explain(Key(i))
		Must(t, err)
		var steps []string
		for n, s := range trace.Steps {
			steps = append(steps, fmt.Sprint(s.Outcome, " ", s.Blocks))
			if s.Level != []int{-1, 0, manifest.Levels - 1}[n] || (s.Bytes > 0) != (s.Blocks > 0) || (s.File == "") != (n == 0 || s.Outcome == winnow.OutcomeOutOfRange) {
				t.Errorf("key %d has the step %+v", i, s)
			}
		}
		if got := strings.Join(steps, ", "); got != want || trace.Found != strings.Contains(want, "found") || !bytes.Equal(trace.Key, Key(i)) {
			t.Errorf("key %d: %s (found: %v); want %s", i, got, trace.Found, want)
		}
	}
}

func TestExplainRangeTellsEachOutcome(t *testing.T) {
	db := MemStore(t, &winnow.Options{MemoryBudget: 16 << 20, Filter: winnow.FilterOptions{Prefix: winnow.FixedPrefix(2)}}, Stepped)
	put := func(keys ...string) {
		for _, key := range keys {
			Must(t, db.Put([]byte(key), nil))
		}
	}
	put("aa1", "cc1", "cc2", "ee1", "gg1", "zz1")
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	put("bb1", "cc3")
	Must(t, errors.Join(db.Delete([]byte("ee1")), db.Flush()))
	put("ff1")
	for prefix, want := range map[string]string{
		"cc": "3: no live key 0, found 1, found 1",
		"dd": "0: no live key 0, filter said no 0, filter said no 0",
		"d":  "0: no live key 0, no live key, no filter 1, no live key, no filter 1",
		"ee": "0: no live key 0, no live key 1, no live key 1",
		"ff": "1: found 0, out of range 0, filter said no 0",
		"~":  "0: no live key 0, out of range 0, out of range 0",
	} {
		before := db.Stats().BlocksRead
		trace, err := db.ExplainRange(winnow.Prefix([]byte(prefix)))
		Must(t, err)
		var steps []string
		for _, s := range trace.Steps {
			steps = append(steps, fmt.Sprint(s.Outcome, " ", s.Blocks))
			before += s.Blocks
		}
		if got := fmt.Sprint(trace.Keys, ": ", strings.Join(steps, ", ")); got != want || before != db.Stats().BlocksRead {
			t.Errorf("%s: want %s, and the blocks that Stats counts; got\n%s", prefix, want, trace)
		}
	}
}

func TestExplainRangeHasAStepForEachTable(t *testing.T) {
	db := MemStore(t, Tiny(), Stepped)
	PutRange(t, db, 0, 3000, 1, bytes.Repeat([]byte("0123456789"), 10))
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	trace, err := db.ExplainRange(winnow.Range{})
	Must(t, err)
	steps := slices.DeleteFunc(trace.Steps, func(s winnow.Step) bool { return s.Level < 0 })
	read := func(s winnow.Step, table winnow.TableInfo) bool {
		return s.File == table.File && s.Outcome == winnow.OutcomeFound && s.Bytes > 0 && s.Bytes < table.Bytes
	}
	if tables := db.Tables(); trace.Keys != 3000 || len(tables) < 2 || !slices.EqualFunc(steps, tables, read) {
		t.Errorf("%d keys, with the steps %+v in the tables %+v", trace.Keys, steps, tables)
	}
}

func TestTraceReadsAsATable(t *testing.T) {
	got := winnow.Trace{Key: []byte("a\x1b[2J"), Found: true, Steps: []winnow.Step{
		{Level: -1, Outcome: winnow.OutcomeNotThere},
		{Level: 0, File: "000012.sst", Outcome: winnow.OutcomeFilterSaidNo},
		{Level: 6, File: "000007.sst", Outcome: winnow.OutcomeFound, Blocks: 1, Bytes: 1500},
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
	g := newGrownStore(t, winnow.FilterOptions{BitsPerKey: 6})
	g.load(scatteredKey, 0, 10*grownFlush)
	g.put(scatteredKey, 10*grownFlush, 11*grownFlush)
	g.put(scatteredKey, 11*grownFlush, 12*grownFlush)
	g.measure(100_000)
	levels := g.Stats().Levels
	for i, l := range levels {
		switch f := l.Filter; {
		case l.Level != i || l.Runs == 0 && f != winnow.FilterStats{}:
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
	db := MemStore(t, &winnow.Options{MemoryBudget: 16 << 20, Logger: slog.New(log)}, Stepped)
	PutLayers(t, db)
	chosen := falsePositives(t, db)
	for i := range 10_000 {
		WantValue(t, db, Key(chosen[i%len(chosen)]), "")
	}
	if n := log.count("WARN filters pass far more absent keys"); n != 1 {
		t.Errorf("%d warnings in %q", n, log.lines)
	}
}

func TestFiltersLargerThanTheBudgetLoadInPieces(t *testing.T) {
	SkipIfShort(t)
	const budget, keys, lookups = 256 << 10, 240_000, 2000
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	fsys.HideMap(true)
	f := winnow.FilterOptions{BitsPerKey: 40, Uniform: true}
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 64 << 20, Filter: f}, OnFS(fsys), Stepped)
	for layer := range 2 {
		l := db.NewLoader()
		for i := 2 * layer; i < 2*keys; i += 4 {
			Must(t, l.Put(ascendingKey(i), nil))
		}
		Must(t, l.Commit(t.Context()))
	}
	Must(t, db.Close())
	db = OpenStore(t, "store", &winnow.Options{MemoryBudget: budget, Filter: f}, OnFS(fsys), Stepped)
	fsys.ResetReads()
	for i := range lookups {
		WantValue(t, db, ascendingKey(i*7919%keys*2+1), "")
	}
	var read int64
	for _, r := range fsys.Reads() {
		read += r.Bytes
	}
	if s := db.Stats(); s.Filter.Bytes < 4*budget || s.CacheBytes > budget || s.Filter.Skips < 2*lookups-10 || read > 2*lookups*4200 {
		t.Errorf("%d lookups in two tables read %d bytes, with %d cached and filters %+v", lookups, read, s.CacheBytes, s.Filter)
	}
}
