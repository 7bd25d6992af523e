package cost

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

// work is what a store has done, in counts that do not depend on the machine.
type work struct {
	steps   int64 // entries that scans came to, live or not
	decoded int64 // bytes of data blocks
	blobs   int64 // values read from blob files
	written int64 // bytes of logs, tables and blob files
}

func workOf(db *winnow.DB, do func()) work {
	total := func() work {
		steps, decoded := Work(db)
		s := db.Stats()
		return work{steps, decoded, s.Blobs.Reads, s.LogBytesWritten + s.TableBytesWritten}
	}
	before := total()
	do()
	return total().plus(before, -1)
}

// plus returns w with so many times v added.
func (w work) plus(v work, times float64) work {
	add := func(a, b int64) int64 { return a + int64(times*float64(b)) }
	return work{add(w.steps, v.steps), add(w.decoded, v.decoded), add(w.blobs, v.blobs), add(w.written, v.written)}
}

func (w work) within(limit work) bool {
	return w.steps <= limit.steps && w.decoded <= limit.decoded && w.blobs <= limit.blobs && w.written <= limit.written
}

// allocatedBy counts for the whole process, so its test must not be parallel.
func allocatedBy(do func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// settle has a stepped store do all that an idle one would.
func settle(t testing.TB, db *winnow.DB) {
	t.Helper()
	Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
}

// catchUp has a stepped store do the background work that is due beside its writers.
func catchUp(db *winnow.DB) {
	for Step(db) {
	}
}

func inBothFormats(t *testing.T, test func(t *testing.T, format int)) {
	for format := 1; format <= 2; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { test(t, format) })
	}
}
