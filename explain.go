package winnow

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/read"
	"github.com/winnow/winnow/internal/manifest"
)

// Trace is the way that one lookup took through the store.
type Trace struct {
	Key   []byte
	Found bool
	Steps []Step // in the order taken; the lookup ends at the first that has the answer
}

// RangeTrace is the way that one scan took through the store.
type RangeTrace struct {
	Range Range
	Keys  int64  // that the scan gave
	Steps []Step // from the newest memtable to the oldest run, and within a run by key
}

// Step is a lookup's visit to one memtable, or to one sorted run of tables. A scan takes a step
// for each table that it comes to.
type Step struct {
	Level   int    // -1 for a memtable
	File    string // the table that was asked, if any
	Outcome Outcome
	Blocks  int64 // data blocks read
	Bytes   int64 // their size as stored
	// BlobFile has the value that was found, if the table has not. Get would read BlobBytes of it.
	BlobFile  string
	BlobBytes int64
}

// Outcome is what a lookup met at a [Step]. Its value is a few words for people to read.
type Outcome string

// The outcomes. Those from Found on end the lookup.
const (
	OutcomeNotThere      Outcome = "not there" // in a memtable, or a table without a filter
	OutcomeOutOfRange    Outcome = "out of range"
	OutcomeFilterSaidNo  Outcome = "filter said no"
	OutcomeFalsePositive Outcome = "false positive"
	OutcomeOperands      Outcome = "operands" // of merges, so the lookup goes on to what they follow
	OutcomeFound         Outcome = "found"
	OutcomeDeleted       Outcome = "deleted" // by itself or with a range
	OutcomeExpired       Outcome = "expired"
)

// A step of a scan is OutcomeFound if it gave a key. Otherwise it is OutcomeOutOfRange,
// OutcomeFilterSaidNo or one of these.
const (
	OutcomeNoLiveKey Outcome = "no live key"
	OutcomeNoFilter  Outcome = "no live key, no filter" // the table's filter has no prefix that holds the whole range
)

var outcomes = [...]Outcome{
	read.NotThere: OutcomeNotThere, read.OutOfRange: OutcomeOutOfRange, read.FilterSaidNo: OutcomeFilterSaidNo,
	read.FalsePositive: OutcomeFalsePositive, read.Found: OutcomeFound, read.Deleted: OutcomeDeleted,
	read.Expired: OutcomeExpired, read.Operand: OutcomeOperands, read.NoLiveKey: OutcomeNoLiveKey, read.NoFilter: OutcomeNoFilter,
}

// Explain looks key up as Get does, with the same code, and returns each step that it took.
// An absent key is no error.
func (db *writer) Explain(key []byte) (Trace, error) {
	var steps []read.Step
	_, _, err := db.engine.Reader.Get(nil, key, read.Query{Keyspace: db.keyspace, KeyOnly: true, Trace: &steps})
	t := Trace{Key: bytes.Clone(key), Found: err == nil, Steps: stepsOf(steps)}
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return t, err
}

// ExplainRange scans all of r as Scan does, with the same code, and returns each step that it took.
func (db *writer) ExplainRange(r Range) (RangeTrace, error) {
	keys, steps, err := db.engine.Reader.TraceRange(db.keyspace, base.Range(r))
	return RangeTrace{Range(base.Range(r).Clone()), keys, stepsOf(steps)}, err
}

func stepsOf(taken []read.Step) (steps []Step) {
	for _, s := range taken {
		step := Step{Level: -1, Outcome: outcomes[s.Outcome], Blocks: s.Reads.Blocks, Bytes: s.Reads.Bytes}
		if s.Run != nil {
			step.Level = s.Run.Level
		}
		if s.Table != nil {
			step.File = manifest.Name(s.Table.Number, manifest.TableExt)
		}
		if s.Blob.File != 0 {
			step.BlobFile, step.BlobBytes = manifest.Name(s.Blob.File, manifest.BlobExt), s.Blob.Stored
		}
		steps = append(steps, step)
	}
	return steps
}

// String lays the trace out as a table, with a line of totals. The key is quoted as in Go.
func (t Trace) String() string {
	result := "not found"
	if t.Found {
		result = "found"
	}
	return formatSteps(t.Steps, fmt.Sprintf("%.100q: %s", t.Key, result))
}

// String is [Trace.String] for a range.
func (t RangeTrace) String() string {
	end := "the end"
	if t.Range.End != nil {
		end = fmt.Sprintf("%.100q", t.Range.End)
	}
	return formatSteps(t.Steps, fmt.Sprintf("%.100q to %s: keys: %d", t.Range.Start, end, t.Keys))
}

func formatSteps(steps []Step, result string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "WHERE\tTABLE\tOUTCOME\tBLOCKS\tBYTES")
	var total Step
	skipped := 0
	for _, s := range steps {
		where, file := "memtable", "-"
		if s.Level >= 0 {
			where = fmt.Sprintf("level %d", s.Level)
		}
		if s.File != "" {
			file = s.File
		}
		if s.Outcome == OutcomeFilterSaidNo {
			skipped++
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%d\n", where, file, s.Outcome, s.Blocks, s.Bytes)
		if s.BlobFile != "" {
			fmt.Fprintf(w, "blob file\t%s\thas the value\t-\t%d\n", s.BlobFile, s.BlobBytes)
		}
		total.Blocks, total.Bytes = total.Blocks+s.Blocks, total.Bytes+s.Bytes
	}
	_ = w.Flush() // a strings.Builder cannot fail
	fmt.Fprintf(&out, "%s; tables skipped by filters: %d; blocks read: %d (%d bytes)\n", result, skipped, total.Blocks, total.Bytes)
	return out.String()
}
