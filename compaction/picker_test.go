package compaction

import (
	"math"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/manifest"
)

const testMemtable = 1 << 20

var testPicker = Picker{MemtableSize: testMemtable, Filters: FilterBudget{BitsPerKey: 10}}

// A sketch describes a table, which has 8,000 keys for each memtable's worth of bytes.
type sketch struct {
	level     int
	span      string // its first key and the key after its last, one letter each
	memtables int64
	bits      int64
	change    func(*manifest.Table)
}

// version makes a tree of tables, which go from oldest to newest.
func version(t *testing.T, sketches ...sketch) *manifest.Version {
	var edit manifest.Edit
	for i, s := range sketches {
		table, place := &manifest.Table{Number: uint64(i + 1), Size: s.memtables * testMemtable}, manifest.Place{Level: s.level}
		table.Bounds = base.Range{Start: []byte(s.span[:1]), End: []byte(s.span[1:])}
		table.Entries, table.MaxSeq, table.StaleAt = s.memtables*8000, int64(10*(i+1)), base.Never
		table.FilterKeys, table.FilterBytes, table.FilterBudget = table.Entries, table.Entries*s.bits/8, testPicker.Filters.thousandths()
		if s.level == 0 {
			place.Order = table.Number
		}
		if s.change != nil {
			s.change(table)
		}
		edit.Add(place, table)
	}
	v, err := new(manifest.Version).With(nil, edit.AddTables)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestPickerChoosesByTheShapeOfTheTree(t *testing.T) {
	last, top := sketch{lastLevel, "am", 2, 10, nil}, sketch{0, "am", 1, 10, nil}
	rich := sketch{0, "am", 1, 12, nil}
	damaged := func(t *manifest.Table) { t.MarkDamaged(base.ErrCorrupt) }
	for name, c := range map[string]struct {
		tree   []sketch
		room   int64
		reason string
		level  int
	}{
		"empty":                 {},
		"three runs":            {tree: []sketch{{lastLevel, "am", 4, 9, nil}, rich, rich, rich}},
		"two that outweigh it":  {tree: []sketch{last, top, top}, reason: "level is full", level: lastLevel},
		"four runs":             {tree: []sketch{{lastLevel, "am", 8, 10, nil}, top, top, top, top}, reason: "level is full", level: lastLevel},
		"four over a large one": {tree: []sketch{{lastLevel, "am", 64, 10, nil}, top, top, top, top}, reason: "level is full", level: lastLevel - 1},
		"beside the rest":       {tree: []sketch{last, {0, "mz", 1, 10, nil}}, reason: "no overlap", level: lastLevel},
		"over a damaged table":  {tree: []sketch{{lastLevel, "am", 2, 10, damaged}, top, top}, reason: "level is full", level: lastLevel - 1},
		"a damaged run":         {tree: []sketch{last, {0, "am", 1, 10, damaged}, top}, reason: "level is full", level: lastLevel - 1},
		"room for level 0":      {tree: []sketch{last, top, top}, room: 3 * testMemtable, reason: "level is full"},
		"no room":               {tree: []sketch{last, top, top}, room: testMemtable},
		"too many bits":         {tree: []sketch{{lastLevel, "am", 2, 11, nil}}, reason: "filter budget", level: lastLevel},
		"too few bits":          {tree: []sketch{{lastLevel, "am", 100, 10, nil}, top}, reason: "filter budget"},
		"other options":         {tree: []sketch{{lastLevel, "am", 2, 20, func(t *manifest.Table) { t.FilterBudget = 20_000 }}}},
	} {
		s := Situation{Version: version(t, c.tree...), Room: c.room}
		plan := testPicker.Pick(s)
		if (plan == nil) != (c.reason == "") || plan != nil && (plan.Reason != c.reason || plan.Output.Level != c.level) {
			t.Errorf("%s: the plan is %+v", name, plan)
		} else if s.Running = []*Plan{plan}; plan != nil && testPicker.Pick(s) != nil {
			t.Errorf("%s: a second plan takes the same tables", name)
		}
	}
}

func TestNoFilterIsRewrittenBetweenTheStepsOfAManualCompaction(t *testing.T) {
	s := Situation{Version: version(t, sketch{lastLevel, "am", 2, 11, nil}), MidManual: true}
	if plan := testPicker.Pick(s); plan != nil {
		t.Errorf("the plan is %+v", plan)
	}
}

func TestPendingNamesTheNextExpiry(t *testing.T) {
	v := version(t, sketch{lastLevel, "am", 2, 10, func(t *manifest.Table) { t.StaleAt = 100 }}, sketch{lastLevel, "mz", 2, 10, nil})
	for _, c := range []struct {
		readers  Readers
		now, at  int64
		snapshot bool
	}{
		{Readers{Time: 50}, 50, 100, false},
		{Readers{Time: 50, Snapshots: []uint64{15}}, 50, 100, false},
		{Readers{Time: 50, Snapshots: []uint64{20}}, 200, base.Never, true},
	} {
		if at, snapshot := testPicker.Pending(Situation{Version: v, Readers: c.readers}, c.now); at != c.at || snapshot != c.snapshot {
			t.Errorf("%+v: got %d, %v", c, at, snapshot)
		}
	}
}

func TestSpreadMeetsItsBudgetAndFavoursSmallRuns(t *testing.T) {
	runs := []demand{{keys: 1e4}, {keys: 1e5}, {keys: 1e6}, {keys: 1e7}, {keys: 1e8}}
	for _, b := range []FilterBudget{{BitsPerKey: 4}, {BitsPerKey: 10}, {BitsPerKey: 20}, {WastedReads: 0.1}, {WastedReads: 1e-3}} {
		var spent, waste float64
		bits := b.spread(runs)
		for i, run := range runs {
			if spent, waste = spent+run.keys*bits[i]/1.1111e8, waste+bloom.BestRate(bits[i]); i > 0 && bits[i] > bits[i-1] {
				t.Errorf("%+v gives %.1f", b, bits)
			}
		}
		if b.WastedReads > 0 && math.Abs(waste/b.WastedReads-plannedWaste) > 0.02 ||
			b.BitsPerKey > 0 && (math.Abs(spent-b.BitsPerKey) > 0.05 || waste > 0.4*5*bloom.BestRate(b.BitsPerKey)) {
			t.Errorf("%+v gives %.2f bits per key, and wastes %.5f reads", b, spent, waste)
		}
	}
}
