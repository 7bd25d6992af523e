package dbbench

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/winnow/winnow/cmd/internal/dbbench/report"
)

const maxRepeats = 10_000

// An entry is a benchmark in the list, which may ask for repeats as in name[W1-X3].
type entry struct {
	benchmark
	warmUps, runs int
}

// bareName returns the name in an item of the list.
func bareName(item string) string {
	name, _, _ := strings.Cut(item, "[")
	return name
}

// newEntry reads the repeats in an item of the list, which is in lower case.
func newEntry(b benchmark, item string) (entry, error) {
	e := entry{benchmark: b, runs: 1}
	_, repeats, found := strings.Cut(item, "[")
	if !found {
		return e, nil
	}
	repeats, closed := strings.CutSuffix(repeats, "]")
	for part := range strings.SplitSeq(repeats, "-") {
		n, err := strconv.Atoi(strings.TrimLeft(part, "wx"))
		valid := closed && err == nil && n <= maxRepeats
		switch {
		case valid && part[0] == 'w':
			e.warmUps = n
		case valid && part[0] == 'x' && n > 0:
			e.runs = n
		default:
			return e, fmt.Errorf("cannot read the repeats in %q: want %s[X3] for 3 runs, or %[2]s[W1-X3] for a warm-up first, up to %d of each",
				item, b.name, maxRepeats)
		}
	}
	return e, nil
}

// runEntry runs a benchmark as often as it is asked for, and sums up the runs as db_bench does.
func (s *session) runEntry(e entry) error {
	if e.is(fills) && s.useExisting {
		return s.print(fmt.Sprintf("%-12s : skipped (--use_existing_db is true)\n", e.name))
	}
	if e.warmUps > 0 {
		if err := s.print(fmt.Sprintf("Warming up benchmark by running %d times\n", e.warmUps)); err != nil {
			return err
		}
	}
	warmUps, err := s.repeat(e.benchmark, e.warmUps)
	s.run.Results = s.run.Results[:len(s.run.Results)-len(warmUps)] // printed, but left out of the files
	if err == nil && e.runs > 1 {
		err = s.print(fmt.Sprintf("Running benchmark for %d times\n", e.runs))
	}
	if err != nil {
		return err
	}
	runs, err := s.repeat(e.benchmark, e.runs)
	if err != nil || len(runs) < 2 {
		return err
	}
	return s.print(report.RepeatsText(runs))
}

// repeat runs a benchmark n times, and returns its results, which are the last of the session's.
func (s *session) repeat(b benchmark, n int) ([]report.Result, error) {
	for range n {
		if err := s.ctx.Err(); err != nil {
			return nil, err
		}
		if err := s.runOne(b); err != nil {
			return nil, err
		}
	}
	if b.show != nil {
		return nil, nil
	}
	return s.run.Results[len(s.run.Results)-n:], nil
}
