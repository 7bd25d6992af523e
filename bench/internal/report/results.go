// Package report keeps the comparison's results, and shows them as tables and a chart.
package report

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/winnow/winnow/bench/internal/trial"
)

// A Round is one engine's figures from one trial.
type Round struct {
	Engine   string         `json:"engine"`
	Version  string         `json:"version,omitempty"`
	Scenario trial.Scenario `json:"scenario"`
	Figures  trial.Figures  `json:"figures"`
}

// A Run is one invocation of the comparison.
type Run struct {
	Started time.Time `json:"started"`
	Machine string    `json:"machine"`
	Rounds  []Round   `json:"rounds"`
}

// Results are runs, oldest first.
type Results []Run

// Load merges files that Save wrote. A run that is in several of them counts once.
func Load(paths []string) (Results, error) {
	var all Results
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var results Results
		if err := json.Unmarshal(text, &results); err != nil {
			return nil, fmt.Errorf("%s does not hold results: %w", path, err)
		}
		all = append(all, results...)
	}
	slices.SortStableFunc(all, func(a, b Run) int { return a.Started.Compare(b.Started) })
	return slices.CompactFunc(all, func(a, b Run) bool { return a.Started.Equal(b.Started) }), nil
}

// Save writes the results as JSON. It replaces the file whole or not at all.
func (r Results) Save(path string) error {
	text, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".tmp", append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

// A cell is one place in one table.
type cell struct {
	scenario    trial.Scenario
	engine, row string
}

// A Summary holds the figures behind each cell of the tables.
type Summary struct {
	scenarios         []trial.Scenario
	engines, machines []string
	versions          map[string]string
	samples           map[cell][]float64
}

// Summarize pools the rounds of all runs, or with latest, takes each cell from
// the newest run that has it.
func (r Results) Summarize(latest bool) *Summary {
	s := &Summary{versions: map[string]string{}, samples: map[cell][]float64{}}
	for _, run := range r {
		fresh := map[cell][]float64{}
		for _, round := range run.Rounds {
			s.machines = include(s.machines, run.Machine)
			s.scenarios = include(s.scenarios, round.Scenario)
			s.engines = include(s.engines, round.Engine)
			s.versions[round.Engine] = round.Version
			for row, figure := range round.Figures {
				c := cell{round.Scenario, round.Engine, row}
				fresh[c] = append(fresh[c], figure)
			}
		}
		for c, figures := range fresh {
			if !latest {
				figures = append(figures, s.samples[c]...)
			}
			s.samples[c] = figures
		}
	}
	order := slices.Concat([]string{subject}, goPeers, references)
	slices.SortStableFunc(s.engines, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	return s
}

func include[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (s *Summary) median(c cell) (float64, bool) {
	figures := slices.Sorted(slices.Values(s.samples[c]))
	n := len(figures)
	if n == 0 {
		return 0, false
	}
	return (figures[(n-1)/2] + figures[n/2]) / 2, true
}
