package trial

import (
	"slices"
	"strings"
)

// A suite is what matters in one class of scenario.
type suite struct {
	rows    string            // measured unless others are asked for
	targets map[string]Target // by row
}

func (s Scenario) suite() suite {
	switch kind := s.kind(); {
	case s.FreeMiB != 0:
		return suite{
			rows:    "disk-get disk-get-read disk-seek disk-seek-read disk-absent disk-absent-read",
			targets: map[string]Target{"disk-get": {1.2, "pebble"}, "disk-seek": {1.2, "pebble"}},
		}
	case kind.LargeValues():
		get := Target{Ratio: 1.2}
		if kind.Incompressible() {
			get = Target{1, "badger"}
		}
		return suite{
			rows:    "put present-1 scan has absent-1 list written written-sync space heap",
			targets: map[string]Target{"put": {Ratio: 1.2}, "present-1": get},
		}
	case s.Corpus != "":
		return suite{
			rows: "absent-1 present-1 put seek scan space space-reopened written mixed-scans mixgraph",
			targets: map[string]Target{
				"absent-1":       {Ratio: 12},
				"present-1":      {Ratio: 3.5},
				"put":            {Ratio: 5},
				"seek":           {Ratio: 2},
				"scan":           {Ratio: 1.5},
				"space":          {Ratio: 1.1},
				"space-reopened": {Ratio: 1.1},
				"mixed-scans":    {Ratio: 3},
				"mixgraph":       {Ratio: 3},
			},
		}
	}
	return suite{rows: `absent-1 absent-2 absent-many present-1 present-2 put batch mixed mixed-scans seek scan
		sync-1 sync-32 sync-deep-1 sync-deep-32 cold pause written space memory budget
		allocs-put allocs-get allocs-has open-killed open-clean open-read cgo`}
}

// Rows returns those of the named rows that the scenario can measure, or with none named, its
// usual rows. A corpus cannot serve the stages that write keys of their own.
func (s Scenario) Rows(names []string) []string {
	if len(names) == 0 {
		return strings.Fields(s.suite().rows)
	}
	var possible []string
	for _, row := range rowsNamed(names) {
		if s.Corpus == "" || !slices.Contains([]stage{recovery, synced, prefixes}, row.stage) {
			possible = append(possible, row.Name)
		}
	}
	return possible
}

// Targets returns a row's targets in the scenario. Where none is set, Winnow need only lead.
func (s Scenario) Targets(row Row) []Target {
	if target, ok := s.suite().targets[row.Name]; ok {
		return []Target{target}
	}
	if len(row.Targets) == 0 || s == Standard(s.Keys) {
		return row.Targets
	}
	first := row.Targets[0]
	return []Target{{Ratio: min(1, first.Ratio), Peer: first.Peer}}
}
