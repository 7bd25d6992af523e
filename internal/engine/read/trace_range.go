package read

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// TraceRange scans span to its end, and returns how many live keys it has. The steps are one for
// each memtable, and one for each table that the scan came to or else for its run, newest first.
func (r *Reader) TraceRange(keyspace uint32, span base.Range) (keys int64, steps []Step, err error) {
	it, err := r.NewIterator(keyspace, span, nil, nil)
	if err != nil {
		return 0, nil, err
	}
	defer it.Close()
	s := &it.sources
	steps = slices.Repeat([]Step{{Outcome: NoLiveKey}}, s.firstRun)
	runs := make([]runTrace, s.usedRuns)
	for i, run := range s.runs[:s.usedRuns] {
		runs[i] = runTrace{it: run, stats: &r.parts.Counters.Stripes[it.ref.Stripe]}
		run.Asked = runs[i].asked
	}
	for ok := it.SeekGE(nil); ok; ok = it.Next() {
		keys++
		if source := s.Source(); source < s.firstRun {
			steps[source].Outcome = Found
		} else {
			runs[source-s.firstRun].last().Outcome = Found
		}
	}
	for _, run := range it.keyspace.Version.Runs {
		i := slices.IndexFunc(runs, func(t runTrace) bool { return t.it.Run() == run })
		switch {
		case i < 0 || len(run.Overlapping(span)) == 0:
			steps = append(steps, Step{Run: run, Outcome: OutOfRange})
		case len(runs[i].steps) == 0: // range deletions have let the scan pass over it
			steps = append(steps, Step{Run: run, Outcome: NoLiveKey})
		default:
			runs[i].takeReads()
			steps = append(steps, runs[i].steps...)
		}
	}
	return keys, steps, it.Err()
}

// A runTrace follows a scan through the tables of one run.
type runTrace struct {
	it    *manifest.RunIterator
	stats *metrics.Stripe
	steps []Step
}

func (t *runTrace) last() *Step { return &t.steps[len(t.steps)-1] }

var outcomeOf = [...]Outcome{sstable.Unfiltered: NoFilter, sstable.Absent: FilterSaidNo, sstable.Maybe: NoLiveKey}

func (t *runTrace) asked(verdict sstable.Verdict) {
	if len(t.steps) > 0 {
		if t.last().Table == t.it.Current() {
			return
		}
		t.takeReads()
	}
	t.steps = append(t.steps, Step{Run: t.it.Run(), Table: t.it.Current(), Outcome: outcomeOf[verdict]})
}

func (t *runTrace) takeReads() { t.last().Reads = t.stats.TakeReads(&t.it.Table.Reads) }
