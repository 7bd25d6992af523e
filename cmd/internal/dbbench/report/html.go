package report

import (
	_ "embed" // for the page's template
	"html/template"
	"io"
	"strings"

	"github.com/winnow/winnow/cmd/internal/textio"
)

//go:embed page.html
var pageTemplate string

// page is what the template sees.
type page struct {
	*Run
	Command             string
	Probing             []Result // the benchmarks that asked a filter
	Throughput, Latency []chart
	Lanes               []lane
	LargestLevel        int64
}

// WriteHTML writes the run as one page that needs no script, no other file and no network.
// All text passes through html/template, so keys and paths that hold markup stay text.
func WriteHTML(w io.Writer, run *Run) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"count":    Count,
		"size":     Size,
		"key":      Key,
		"duration": duration,
		"percent":  percent,
		"rounded":  func(x float64) string { return Count(int64(x)) },
		"hundred":  func(x float64) float64 { return 100 * x },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, newPage(run))
}

func newPage(run *Run) page {
	command := strings.Join(append([]string{"db-bench"}, run.Setup.Args...), " ")
	p := page{Run: run, Command: textio.Defuse(command), Lanes: lanes(run.Tree.Tables)}
	for _, r := range run.Results {
		if r.Counters.Probes > 0 {
			p.Probing = append(p.Probing, r)
		}
		if len(r.Timeline) > 0 {
			p.Throughput = append(p.Throughput, throughputChart(r))
		}
		if len(r.Latencies) > 0 {
			p.Latency = append(p.Latency, latencyChart(r))
		}
	}
	for _, l := range run.Tree.Levels {
		p.LargestLevel = max(p.LargestLevel, l.Bytes)
	}
	return p
}
