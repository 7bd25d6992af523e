package trial

import (
	"fmt"
	"path"
	"slices"
)

// A Unit is what a row's figures count.
type Unit string

// The units. A higher figure is better in the first, and a lower one in the others.
const (
	PerSecond    Unit = "1000/s"
	Milliseconds Unit = "ms"
	Nanoseconds  Unit = "ns"
	Mebibytes    Unit = "MiB"
	OfBudget     Unit = "of budget"
	PerOperation Unit = "per call"
	KiBEach      Unit = "KiB per call"
	PerUserByte  Unit = "per user's byte"
)

// A Target is how many times better than a peer Winnow means to be.
type Target struct {
	Ratio float64
	Peer  string // empty for the best Go peer
}

// A Row is one measurement.
type Row struct {
	Name    string
	Title   string
	Unit    Unit
	Targets []Target
	Limit   float64 // if not 0, a figure that Winnow means to stay within

	stage stage
	after []string // the rows whose work it measures, if it has none of its own
	reads bool     // engines that are only read take part
}

// AllRows returns every row, in the order of the table.
func AllRows() []Row {
	var (
		best     = func(ratio float64) []Target { return []Target{{Ratio: ratio}} }
		andRocks = func(ratio float64) []Target { return append(best(ratio), Target{2, "rocksdb"}) }
		speed    = func(s stage, name, title string, targets []Target) Row {
			return Row{Name: name, Title: title, Unit: PerSecond, Targets: targets, stage: s}
		}
		read = func(s stage, name, title string, targets []Target) Row {
			row := speed(s, name, title, targets)
			row.reads = true
			return row
		}
		diskBytes = func(of, title string, limit float64) Row {
			return Row{Name: of + "-read", Title: title, Unit: KiBEach, Limit: limit, stage: disk, after: []string{of}, reads: true}
		}
		fill     = []string{"put"}
		points   = []string{"put", "absent-1", "absent-2", "present-1", "present-2"}
		warmRows = slices.Concat(points, []string{"absent-many", "seek", "scan", "mixed", "mixed-scans"})
	)
	const noAllocations = 0.01 // background work allocates a little meanwhile
	return []Row{
		read(warm, "absent-1", "Absent keys, 1 goroutine", andRocks(8)),
		read(warm, "absent-2", "Absent keys, 2 goroutines", andRocks(8)),
		read(warm, "absent-many", "Absent keys, 64 a call", best(15)),
		read(warm, "present-1", "Present keys, 1 goroutine", andRocks(3.5)),
		read(warm, "present-2", "Present keys, 2 goroutines", andRocks(3.5)),
		speed(warm, "put", "Random puts", best(4)),
		speed(load, "batch", "Random puts in batches", best(3)),
		speed(warm, "mixed", "Half reads, half updates", best(4)),
		speed(warm, "mixed-scans", "95% short scans, 5% updates", best(3)),
		speed(warm, "mixgraph", "Social graph mix (mixgraph)", best(3)),
		read(warm, "seek", "Iterator, seek and 10 steps", best(2)),
		read(warm, "scan", "Full scan", best(2.5)),
		speed(warm, "has", "Testing for present keys", nil),
		read(warm, "list", "Listing all keys", nil),
		read(prefixes, "empty-text", "Empty prefix scans, text keys", best(5)),
		read(prefixes, "empty-binary", "Empty prefix scans, binary keys", best(5)),
		{Name: "empty-blocks", Title: "Blocks read by those scans", Unit: PerOperation, Limit: 0.1, stage: prefixes, after: []string{"empty-text", "empty-binary"}},
		speed(synced, "sync-1", "Synced puts, 1 goroutine", best(1.1)),
		speed(synced, "sync-32", "Synced puts, 32 goroutines", best(1.3)),
		speed(synced, "sync-deep-1", "Synced puts deep in a log, 1 goroutine", best(1.1)),
		speed(synced, "sync-deep-32", "Synced puts deep in a log, 32 goroutines", best(1.3)),
		read(cold, "cold", "Cold present keys, 32 goroutines", best(1)),
		read(disk, "disk-get", "Present keys, 32 goroutines", best(1)),
		diskBytes("disk-get", "Read from disk by those gets", 8),
		read(disk, "disk-seek", "Seek and 10 steps, 32 goroutines", best(1)),
		diskBytes("disk-seek", "Read from disk by those seeks", 0),
		read(disk, "disk-absent", "Absent keys, 32 goroutines", best(1)),
		diskBytes("disk-absent", "Read from disk for those keys", 0.2), // a page for one key in 20
		{Name: "pause", Title: "Longest write pause", Unit: Milliseconds, Targets: best(1), stage: warm, after: fill},
		{Name: "written", Title: "Written to disk", Unit: Mebibytes, Targets: best(1), stage: warm, after: fill},
		{Name: "written-sync", Title: "Written to disk with Sync", Unit: PerUserByte, Limit: 2.2, stage: syncedFill},
		{Name: "space", Title: "Space on disk", Unit: Mebibytes, Targets: best(1 / 1.05), stage: warm, after: fill},
		{Name: "space-reopened", Title: "Space on disk after reopening", Unit: Mebibytes, Targets: best(1 / 1.05), stage: reopen},
		{Name: "memory", Title: "Peak memory", Unit: Mebibytes, Targets: best(1 / 1.1), stage: warm, after: warmRows},
		{Name: "budget", Title: "Peak memory in puts and gets", Unit: OfBudget, Limit: 1.25, stage: warm, after: points},
		{Name: "heap", Title: "Live heap, less three values", Unit: OfBudget, Limit: 1, stage: heap},
		{Name: "allocs-put", Title: "Allocations in put", Unit: PerOperation, Limit: noAllocations, stage: warm, after: fill},
		{Name: "allocs-get", Title: "Allocations in get", Unit: PerOperation, Limit: noAllocations, stage: warm, after: []string{"present-1"}},
		{Name: "allocs-has", Title: "Allocations in has", Unit: PerOperation, Limit: noAllocations, stage: warm},
		{Name: "open-killed", Title: "Open after a kill", Unit: Milliseconds, Targets: []Target{{2, "pebble"}}, stage: recovery},
		{Name: "open-clean", Title: "Cold open after a close", Unit: Milliseconds, stage: cold},
		{Name: "open-read", Title: "Read from disk by that open", Unit: Mebibytes, stage: cold, after: []string{"open-clean"}},
		{Name: "cgo", Title: "Cost of one cgo call", Unit: Nanoseconds, stage: synced},
	}
}

// SelectRows returns the names of the rows that match any of the shell patterns.
func SelectRows(patterns []string) ([]string, error) {
	var names []string
	for _, pattern := range patterns {
		before := len(names)
		for _, row := range AllRows() {
			if ok, _ := path.Match(pattern, row.Name); ok { // a malformed pattern matches nothing
				names = append(names, row.Name)
			}
		}
		if len(names) == before {
			return nil, fmt.Errorf("no row matches %q", pattern)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// rowsNamed returns the named rows, in the order of the table.
func rowsNamed(names []string) []Row {
	return slices.DeleteFunc(AllRows(), func(row Row) bool { return !slices.Contains(names, row.Name) })
}

// Scales reports whether the row is a speed that depends on the count of keys.
func (r Row) Scales() bool { return r.Unit == PerSecond && r.stage != synced }
