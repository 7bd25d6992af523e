package winnow

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/winnow/winnow/internal/engine/read"
	"github.com/winnow/winnow/internal/manifest"
)

// Trace is the way that one lookup took through the store.
type Trace struct {
	Key   []byte
	Found bool
	Steps []Step // in the order taken; the lookup ends at the first that has the answer
}

// Step is a lookup's visit to one memtable, or to one sorted run of tables.
type Step struct {
	Level   int    // -1 for a memtable
	File    string // the table that was asked, if any
	Outcome Outcome
	Blocks  int64 // data blocks read
	Bytes   int64 // their size as stored
}

// Outcome is what a lookup met at a [Step]. Its value is a few words for people to read.
type Outcome string

// The outcomes. Those from Found on end the lookup.
const (
	OutcomeNotThere      Outcome = "not there" // in a memtable, or a table without a filter
	OutcomeOutOfRange    Outcome = "out of range"
	OutcomeFilterSaidNo  Outcome = "filter said no"
	OutcomeFalsePositive Outcome = "false positive"
	OutcomeFound         Outcome = "found"
	OutcomeDeleted       Outcome = "deleted" // by itself or with a range
	OutcomeExpired       Outcome = "expired"
)

var outcomes = [...]Outcome{
	read.NotThere: OutcomeNotThere, read.OutOfRange: OutcomeOutOfRange, read.FilterSaidNo: OutcomeFilterSaidNo,
	read.FalsePositive: OutcomeFalsePositive, read.Found: OutcomeFound, read.Deleted: OutcomeDeleted,
	read.Expired: OutcomeExpired,
}

// Explain looks key up as Get does, with the same code, and returns each step that it took.
// An absent key is no error.
func (db *DB) Explain(key []byte) (Trace, error) {
	var steps []read.Step
	_, _, _, err := db.engine.Reader.Get(nil, key, read.Query{KeyOnly: true, Trace: &steps})
	t := Trace{Key: bytes.Clone(key), Found: err == nil}
	for _, s := range steps {
		step := Step{Level: -1, Outcome: outcomes[s.Outcome], Blocks: s.Reads.Blocks, Bytes: s.Reads.Bytes}
		if s.Run != nil {
			step.Level = s.Run.Level
		}
		if s.Table != nil {
			step.File = manifest.Name(s.Table.Number, manifest.TableExt)
		}
		t.Steps = append(t.Steps, step)
	}
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return t, err
}

// String lays the trace out as a table, with a line of totals. The key is quoted as in Go.
func (t Trace) String() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "WHERE\tTABLE\tOUTCOME\tBLOCKS\tBYTES")
	var total Step
	skipped := 0
	for _, s := range t.Steps {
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
		total.Blocks, total.Bytes = total.Blocks+s.Blocks, total.Bytes+s.Bytes
	}
	_ = w.Flush() // a strings.Builder cannot fail
	result := "not found"
	if t.Found {
		result = "found"
	}
	fmt.Fprintf(&out, "%.100q: %s; tables skipped by filters: %d; blocks read: %d (%d bytes)\n",
		t.Key, result, skipped, total.Blocks, total.Bytes)
	return out.String()
}
