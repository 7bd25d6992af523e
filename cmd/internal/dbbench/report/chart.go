package report

import (
	"bytes"
	"fmt"
	"math"
	"slices"
)

// The area of a chart that holds the data, in the units of the page's SVG viewBox.
const (
	plotLeft, plotRight = 52.0, 336.0
	plotTop, plotBottom = 10.0, 150.0
)

// A chart is a line chart laid out for the page's template.
type chart struct {
	Title, Note string
	X, Y        []tick
	Lines       []line
}

type tick struct {
	At    float64
	Label string
}

type line struct{ Label, Points string }

// plotX and plotY place a fraction of an axis.
func plotX(f float64) float64 { return math.Round(10*(plotLeft+f*(plotRight-plotLeft))) / 10 }
func plotY(f float64) float64 { return math.Round(10*(plotBottom-f*(plotBottom-plotTop))) / 10 }

func (l *line) add(x, y float64) { l.Points += fmt.Sprintf("%g,%g ", plotX(x), plotY(y)) }

// throughputChart draws the rate between each two samples as a level step.
func throughputChart(r Result) chart {
	rates := make([]float64, len(r.Timeline))
	var last Sample
	for i, s := range r.Timeline {
		if s.Seconds > last.Seconds {
			rates[i] = float64(s.Operations-last.Operations) / (s.Seconds - last.Seconds)
		}
		last = s
	}
	peak := max(slices.Max(rates), 1)
	end := max(last.Seconds, 1e-6)
	_, step := roundBounds(peak / 4)
	top := step * math.Ceil(peak/step)

	c := chart{Title: r.Name, Note: Count(int64(r.OpsPerSec)) + " ops/sec on average", Lines: make([]line, 1)}
	for y := 0.0; y < top+step/2; y += step {
		c.Y = append(c.Y, tick{plotY(y / top), rate(y)})
	}
	_, step = roundBounds(end / 5)
	for x := 0.0; x <= end; x += step {
		c.X = append(c.X, tick{plotX(x / end), fmt.Sprintf("%.4g s", x)})
	}
	from := 0.0
	for i, s := range r.Timeline {
		c.Lines[0].add(from/end, rates[i]/top)
		c.Lines[0].add(s.Seconds/end, rates[i]/top)
		from = s.Seconds
	}
	return c
}

// latencyChart draws a line for each kind of call, on a logarithmic scale.
func latencyChart(r Result) chart {
	low, high := math.Inf(1), math.Inf(-1)
	decades := func(micros float64) float64 { return math.Log10(max(micros, 0.001)) }
	for _, l := range r.Latencies {
		low = min(low, math.Floor(decades(l.P50)))
		high = max(high, math.Floor(decades(l.Max))+1)
	}
	c := chart{Title: r.Name}
	for d := low; d <= high; d++ {
		c.Y = append(c.Y, tick{plotY((d - low) / (high - low)), duration(math.Pow(10, d))})
	}
	labels := []string{"P50", "P90", "P99", "P99.9", "P99.99", "max"}
	steps := float64(len(labels) - 1)
	for i, label := range labels {
		c.X = append(c.X, tick{plotX(float64(i) / steps), label})
	}
	for _, l := range r.Latencies {
		curve := line{Label: l.Operation}
		for i, micros := range []float64{l.P50, l.P90, l.P99, l.P999, l.P9999, l.Max} {
			curve.add(float64(i)/steps, (decades(micros)-low)/(high-low))
		}
		c.Lines = append(c.Lines, curve)
	}
	return c
}

// A lane is one row of the map of the tree: tables of one level that do not overlap.
type lane struct {
	Level  int
	Tables []placedTable
}

// A placedTable has its left edge and width in percent of the key space.
type placedTable struct {
	Table
	Left, Width float64
}

// lanes lays the tables out by key. Keys have no natural scale, so bounds are spaced by their rank.
func lanes(tables []Table) []lane {
	var bounds [][]byte
	for _, t := range tables {
		bounds = append(bounds, t.Start, t.End)
	}
	slices.SortFunc(bounds, bytes.Compare)
	bounds = slices.CompactFunc(bounds, bytes.Equal)
	place := func(key []byte) float64 {
		rank, _ := slices.BinarySearchFunc(bounds, key, bytes.Compare)
		return 100 * float64(rank) / float64(max(len(bounds)-1, 1))
	}
	var all []lane
	edge := 0.0
	for _, t := range tables {
		left := place(t.Start)
		right := 100.0
		if t.End != nil {
			right = place(t.End)
		}
		if len(all) == 0 || all[len(all)-1].Level != t.Level || left < edge {
			all = append(all, lane{Level: t.Level})
		}
		row := &all[len(all)-1]
		row.Tables = append(row.Tables, placedTable{t, left, right - left})
		edge = right
	}
	return all
}
