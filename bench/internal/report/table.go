package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/winnow/winnow/bench/internal/trial"
)

const blank = "-"

// Markdown returns a table for each scenario, and one of the growth in cost wherever
// scenarios differ only in their count of keys.
func (s *Summary) Markdown() string {
	var out strings.Builder
	var versions []string
	for _, engine := range s.engines {
		versions = append(versions, strings.TrimSpace(engine+" "+s.versions[engine]))
	}
	fmt.Fprintf(&out, "%s. %s.\n", plain(strings.Join(s.machines, "; ")), plain(strings.Join(versions, ", ")))
	out.WriteString("A ratio above 1 is in Winnow's favour.\n")
	for _, scenario := range s.scenarios {
		fmt.Fprintf(&out, "\n### %s\n\n%s\n\n", scenario, s.roundsNote(scenario))
		s.figureTable(scenario).write(&out)
		if from := s.smallest(scenario); from != scenario {
			if t := s.growthTable(from, scenario); len(t) > 1 {
				fmt.Fprintf(&out, "\nGrowth in the cost of an operation from %d keys:\n\n", from.Keys)
				t.write(&out)
			}
		}
	}
	return out.String()
}

func (s *Summary) roundsNote(scenario trial.Scenario) string {
	fewest, most := math.MaxInt, 0
	for c, figures := range s.samples {
		if c.scenario == scenario {
			fewest, most = min(fewest, len(figures)), max(most, len(figures))
		}
	}
	switch {
	case most <= 1:
		return "One round."
	case fewest == most:
		return fmt.Sprintf("Medians of %d rounds.", most)
	}
	return fmt.Sprintf("Medians of %d to %d rounds.", fewest, most)
}

// enginesIn returns the engines that have a figure in a scenario.
func (s *Summary) enginesIn(scenario trial.Scenario) []string {
	return slices.DeleteFunc(slices.Clone(s.engines), func(engine string) bool {
		return !slices.ContainsFunc(trial.AllRows(), func(row trial.Row) bool {
			return len(s.samples[cell{scenario, engine, row.Name}]) > 0
		})
	})
}

func (s *Summary) figureTable(scenario trial.Scenario) table {
	engines := s.enginesIn(scenario)
	t := table{slices.Concat([]string{"Row", "Unit"}, engines, []string{"To best Go peer", "Target"})}
	for _, row := range trial.AllRows() {
		figures, measured := across(engines, func(engine string) (float64, bool) {
			return s.median(cell{scenario, engine, row.Name})
		})
		if !measured {
			continue
		}
		lead := blank
		if ratio, ok := s.ratio(scenario, row, ""); ok && row.Limit == 0 {
			lead = number(ratio) + "x " + s.bestPeer(scenario, row)
		}
		t = append(t, slices.Concat([]string{row.Title, string(row.Unit)}, figures, []string{lead, s.verdict(scenario, row)}))
	}
	return t
}

// verdict judges the targets of a row that have the figures they need.
func (s *Summary) verdict(scenario trial.Scenario, row trial.Row) string {
	var parts []string
	if ours, ok := s.median(cell{scenario, subject, row.Name}); ok && row.Limit > 0 {
		parts = append(parts, fmt.Sprintf("at most %g: %s", row.Limit, met(ours <= row.Limit)))
	}
	for _, target := range scenario.Targets(row) {
		ratio, ok := s.ratio(scenario, row, target.Peer)
		if !ok {
			continue
		}
		goal := fmt.Sprintf("%.2gx", target.Ratio)
		if target.Peer != "" {
			goal += fmt.Sprintf(" %s (%sx)", target.Peer, number(ratio))
		}
		parts = append(parts, goal+": "+met(ratio >= target.Ratio))
	}
	if len(parts) == 0 {
		return blank
	}
	return strings.Join(parts, "; ")
}

func (s *Summary) growthTable(from, to trial.Scenario) table {
	engines := s.enginesIn(to)
	t := table{slices.Concat([]string{"Row"}, engines, []string{"No faster than the best Go peer's"})}
	for _, row := range trial.AllRows() {
		factors, measured := across(engines, func(engine string) (float64, bool) { return s.growth(from, to, engine, row) })
		if !measured || !row.Scales() {
			continue
		}
		verdict := blank
		peer := s.bestPeer(to, row)
		ours, ok1 := s.growth(from, to, subject, row)
		if theirs, ok2 := s.growth(from, to, peer, row); ok1 && ok2 {
			verdict = peer + ": " + met(ours <= theirs)
		}
		t = append(t, slices.Concat([]string{row.Title}, factors, []string{verdict}))
	}
	return t
}

// across formats one figure for each engine, and reports whether any has one.
func across(engines []string, figure func(engine string) (float64, bool)) (cells []string, some bool) {
	for _, engine := range engines {
		text := blank
		if x, ok := figure(engine); ok {
			text = number(x)
			some = true
		}
		cells = append(cells, text)
	}
	return cells, some
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "**missed**"
}

// number gives three digits, or more for the sake of whole numbers or of a tiny one.
func number(x float64) string {
	decimals := 3
	for limit := 1.0; x >= limit && decimals > 0; limit *= 10 {
		decimals--
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}

// plain keeps text from a results file from acting as markup or as terminal controls.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if !strconv.IsPrint(r) || strings.ContainsRune("|<>[]`*", r) {
			return ' '
		}
		return r
	}, text)
}

// A table is a heading line and its rows.
type table [][]string

// write pads the columns, so that the table reads in a terminal too.
func (t table) write(out *strings.Builder) {
	widths := make([]int, len(t[0]))
	rule := make([]string, len(t[0]))
	for i := range widths {
		t[0][i] = plain(t[0][i])
		for _, line := range t {
			widths[i] = max(widths[i], utf8.RuneCountInString(line[i]))
		}
		rule[i] = strings.Repeat("-", widths[i])
	}
	for _, line := range slices.Concat(t[:1], table{rule}, t[1:]) {
		for i, text := range line {
			fmt.Fprintf(out, "| %-*s ", widths[i], text)
		}
		out.WriteString("|\n")
	}
}
