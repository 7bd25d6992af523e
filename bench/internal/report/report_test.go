package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow/bench/internal/trial"
)

var small, large = trial.Standard(1000), trial.Standard(10_000)

func round(engine string, scenario trial.Scenario, figures trial.Figures) Round {
	return Round{Engine: engine, Scenario: scenario, Figures: figures}
}

func example() Results {
	urls := small
	urls.Shape = "url"
	return Results{{Started: time.Unix(1, 0), Machine: "test \x1b[2J<b>", Rounds: []Round{
		round("rocksdb", small, trial.Figures{"absent-1": 600}),
		round("bbolt", small, trial.Figures{"absent-1": 5000}),
		round("winnow", small, trial.Figures{"absent-1": 900, "space": 104, "pause": 20, "budget": 1.3}),
		round("winnow", small, trial.Figures{"absent-1": 1}),
		round("winnow", small, trial.Figures{"absent-1": 5000}),
		round("pebble", small, trial.Figures{"absent-1": 100, "space": 300, "pause": 10}),
		round("badger", small, trial.Figures{"absent-1": 50, "space": 100}),
		round("winnow", large, trial.Figures{"absent-1": 300}),
		round("pebble", large, trial.Figures{"absent-1": 50}),
		round("winnow", urls, trial.Figures{"absent-1": 150}),
		round("pebble", urls, trial.Figures{"absent-1": 100}),
	}}}
}

func wantLines(t *testing.T, s *Summary, lines ...string) {
	t.Helper()
	got := strings.Join(strings.Fields(s.Markdown()), " ")
	for _, line := range lines {
		if !strings.Contains(got, line) {
			t.Errorf("no %q in\n%s", line, s.Markdown())
		}
	}
}

func TestTablesJudgeMediansAgainstTheBestGoPeer(t *testing.T) {
	wantLines(t, example().Summarize(false),
		"test 2J b .",
		"| Row | Unit | winnow | pebble | badger | bbolt | rocksdb |",
		"| 900 | 100 | 50.0 | 5000 | 600 | 9.00x pebble | 8x: met; 2x rocksdb (1.50x): **missed** |",
		"| 104 | 300 | 100 | - | - | 0.962x badger | 0.95x: met |",
		"| 0.500x pebble | 1x: **missed** |",
		"| at most 1.25: **missed** |",
		"| 3.00 | 2.00 | pebble: **missed** |",
		"| 150 | 100 | 1.50x pebble | 1x: met |",
	)
}

func TestSavedRunsMerge(t *testing.T) {
	older, newer := filepath.Join(t.TempDir(), "older.json"), filepath.Join(t.TempDir(), "newer.json")
	rerun := Run{Started: time.Unix(2, 0), Rounds: []Round{round("winnow", small, trial.Figures{"absent-1": 2000})}}
	if err := example().Save(older); err != nil {
		t.Fatal(err)
	}
	if err := (Results{rerun}).Save(newer); err != nil {
		t.Fatal(err)
	}
	results, err := Load([]string{newer, older, newer})
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, results.Summarize(false), "| 1450 | 100 |", "Medians of 1 to 4 rounds")
	wantLines(t, results.Summarize(true), "| 2000 | 100 |", "| 104 | 300 |")
}

func TestChartShowsEachRatio(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := (Results{}).Summarize(false).Chart(path); err == nil {
		t.Error("charted no results")
	}
	if err := example().Summarize(false).Chart(path); err != nil {
		t.Fatal(err)
	}
	svg, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Absent keys, 1 goroutine", "9.0x", "6.0x", "1.5x"} {
		if !strings.Contains(string(svg), want) {
			t.Errorf("the chart lacks %q", want)
		}
	}
}
