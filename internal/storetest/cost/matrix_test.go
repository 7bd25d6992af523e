package cost

import (
	"fmt"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// The matrix holds each call to the guide's table of costs. It runs every operation on ten keys, the
// subject, beside every bystander, in every layout. A feature joins it with a row in
// matrix_operations_test.go or matrix_bystanders_test.go.

const subjectKeys = 10

var (
	subjectRange = winnow.Prefix([]byte("m/"))
	smallValue   = []byte("a value of small size")
)

func subjectKey(i int) []byte { return fmt.Appendf(nil, "m/%06d", i) }

// A layout says what becomes of the memtable once the subject is written, and after each stage of a bystander.
type layout struct {
	name                    string
	afterSubject, afterEach func(*scene)
	last                    func(*scene)
}

var (
	compacted = layout{"one compacted table", leave, leave, compact}
	layouts   = []layout{
		{"memtable", leave, leave, leave},
		{"a table for each stage", flush, flush, leave},
		{"subject in a table", compact, leave, leave},
		{"subject in the memtable", leave, flush, (*scene).putSubject},
		compacted,
	}
)

func leave(*scene)     {}
func flush(s *scene)   { Must(s, s.db.Flush()) }
func compact(s *scene) { Must(s, s.db.Compact(s.Context(), winnow.Range{})) }

// A scene is a stepped store with the subject and one bystander.
type scene struct {
	*testing.T
	db     *winnow.DB
	clock  FakeClock
	layout layout
	sides  []string // the prefixes under which the bystander writes
	head   int      // the subject's first key, which a pop moves

	// These began before the bystander came, so that to them it is other writers.
	snapshot   *winnow.Snapshot
	txn        *winnow.Txn // has written
	committing *winnow.Txn // has read the first half of the subject
	conflicts  bool        // that has been written since
}

func newScene(t *testing.T, format int, l layout, sides []string, b bystander, n int) *scene {
	s := &scene{T: t, layout: l, sides: sides}
	opts := &winnow.Options{Format: format, MemoryBudget: 16 << 20, MemtableSize: 5 << 20, Now: s.clock.Now}
	if format > 1 {
		opts.Merge = winnow.Concat()
	}
	s.db = MemStore(t, opts, Stepped)
	s.putSubject()
	l.afterSubject(s)
	s.snapshot, s.txn, s.committing, s.conflicts = s.db.NewSnapshot(), s.db.Begin(), s.db.Begin(), false
	Must(t, s.txn.Put(subjectKey(2), smallValue))
	WantValue(t, s.committing, subjectKey(0), string(smallValue))
	Must(t, ErrorOf(ScanAll(s.committing.Scan(winnow.Range{Start: subjectRange.Start, End: subjectKey(3)}))))
	b.add(s, n)
	l.afterEach(s)
	l.last(s)
	return s
}

func (s *scene) needFormat2() {
	if s.db.Stats().Format < 2 {
		s.Skip("needs format 2")
	}
}

func (s *scene) keyspace(name string) *winnow.Keyspace {
	s.needFormat2()
	k, err := s.db.Keyspace(name, nil)
	Must(s, err)
	return k
}

func (s *scene) putSubject() {
	for i := range subjectKeys {
		Must(s, s.db.Put(subjectKey(s.head+i), smallValue))
	}
	s.conflicts = true
}

// each calls do with n keys on each side, and then ends a stage.
func (s *scene) each(n int, do func(key []byte) error) {
	for i := range n {
		for _, side := range s.sides {
			Must(s, do(fmt.Appendf(nil, "%s%06d", side, i)))
		}
	}
	s.layout.afterEach(s)
}

// cross calls measure at both sizes of each bystander, in each format and layout, and checks the work that it
// returns for each operation.
func cross(t *testing.T, layouts []layout, bystanders []bystander, sides []string, operations []operation, measure func(*scene, operation) work) {
	SkipIfShort(t)
	const n = 300
	inBothFormats(t, func(t *testing.T, format int) {
		for _, l := range layouts {
			for _, b := range bystanders {
				t.Run(l.name+"/"+b.name, func(t *testing.T) {
					few, many := newScene(t, format, l, sides, b, n), newScene(t, format, l, sides, b, 10*n)
					for _, op := range operations {
						if op.format2 && format < 2 {
							continue
						}
						atN, at10N := measure(few, op), measure(many, op)
						// A search may take a few more steps, and a block may end elsewhere.
						if !atN.within(op.limit) || !at10N.within(op.limit) || !at10N.within(atN.plus(op.limit, 0.5)) {
							t.Errorf("%s: %+v at N and %+v at 10N, with a limit of %+v", op.name, atN, at10N, op.limit)
						}
					}
				})
			}
		}
	})
}

var (
	aroundSubject = []string{"a/", "z/"}
	amidSubject   = []string{string(subjectKey(4)) + "/"}
)

func TestACallPaysNothingForWhatLiesAroundIt(t *testing.T) {
	cross(t, layouts, bystanders, aroundSubject, operations, func(s *scene, op operation) work {
		first := workOf(s.db, func() { op.do(s) })
		if !op.once {
			wantFewAllocations(s, op)
		}
		return first
	})
}

// wantFewAllocations allows for the calls that index the memtable, or find a pool empty.
func wantFewAllocations(s *scene, op operation) {
	const limit = 16 << 10
	var allocated int64
	for range 20 {
		if allocated = allocatedBy(func() { op.do(s) }); allocated <= limit {
			return
		}
	}
	s.Errorf("%s allocates %d bytes", op.name, allocated)
}

func TestOnlyTheFirstScanPaysForDeadKeysInItsRange(t *testing.T) {
	cross(t, layouts, deadBystanders, amidSubject, readsThrough(presentReaders), func(s *scene, op operation) work {
		op.do(s)
		return workOf(s.db, func() { op.do(s) })
	})
}

func TestBackgroundWorkFollowsTheWritesThatCauseIt(t *testing.T) {
	const flushes = 6 // enough for a compaction of level 0
	var rounds []operation
	for _, op := range writes {
		rounds = append(rounds, operation{name: op.name, do: op.do, format2: op.format2, limit: work{written: flushes * 4 << 10}})
	}
	cross(t, []layout{compacted}, bystanders, aroundSubject, rounds, func(s *scene, op operation) work {
		return work{written: workOf(s.db, func() {
			for range flushes {
				op.do(s)
				settle(s, s.db)
			}
		}).written}
	})
}

// The matrix would pass if the counters stood still, or if its bystanders were too few to show.
func TestTheMatrixSeesWorkThatFollowsABystander(t *testing.T) {
	inBothFormats(t, func(t *testing.T, format int) {
		s := newScene(t, format, compacted, aroundSubject, bystander{add: liveKeys}, 3000)
		got := workOf(s.db, func() {
			Must(t, ErrorOf(ScanAll(s.db.Scan(winnow.Range{}))))
			compact(s)
		})
		if got.steps <= scanCost.steps || got.decoded <= scanCost.decoded || got.written <= writeCost.written {
			t.Errorf("reading and rewriting the whole store counts as %+v", got)
		}
	})
}
