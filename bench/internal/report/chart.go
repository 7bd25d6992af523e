package report

import (
	"errors"
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/winnow/winnow/bench/internal/trial"
)

const barWidth = 11 * vg.Length(1)

// Chart draws Winnow's speed over the best Go peer's, a bar for each row and scenario.
// The name's extension, such as .svg or .png, picks the format.
func (s *Summary) Chart(path string) error {
	rows, scenarios := s.charted()
	if len(rows) == 0 {
		return errors.New("nothing to chart: no speed was measured for both Winnow and a Go peer")
	}
	p := plot.New()
	p.Title.Text = "Winnow against the fastest of Pebble, Badger and goleveldb on each row"
	p.X.Label.Text = "Times as fast"
	var titles []string
	for _, row := range rows {
		titles = append(titles, row.Title)
	}
	for i, scenario := range scenarios {
		offset := barWidth * (vg.Length(len(scenarios)-1)/2 - vg.Length(i))
		if err := s.addBars(p, scenario, rows, offset, plotutil.Color(i+2)); err != nil {
			return err
		}
	}
	parity, err := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.5}, {X: 1, Y: float64(len(rows)) - 0.5}})
	if err != nil {
		return err
	}
	parity.Dashes = plotutil.Dashes(1)
	p.Add(parity)
	p.Legend.Add("As fast as the peer", parity)
	p.NominalY(titles...)
	p.X.Max *= 1.1 // room for the longest bar's label
	for _, style := range []*text.Style{&p.Title.TextStyle, &p.X.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label, &p.Legend.TextStyle} {
		style.Font.Variant = "Sans"
	}
	height := vg.Inch + vg.Length(len(rows)*(len(scenarios)+1))*barWidth
	return p.Save(10*vg.Inch, height, path)
}

// charted returns the rows, from the bottom up, and the scenarios that have a bar.
func (s *Summary) charted() (rows []trial.Row, scenarios []trial.Scenario) {
	for _, row := range slices.Backward(trial.AllRows()) {
		if slices.ContainsFunc(s.scenarios, func(scenario trial.Scenario) bool { return s.hasBar(scenario, row) }) {
			rows = append(rows, row)
		}
	}
	for _, scenario := range s.scenarios {
		if slices.ContainsFunc(rows, func(row trial.Row) bool { return s.hasBar(scenario, row) }) {
			scenarios = append(scenarios, scenario)
		}
	}
	return rows, scenarios
}

func (s *Summary) hasBar(scenario trial.Scenario, row trial.Row) bool {
	_, ok := s.ratio(scenario, row, "")
	return ok && row.Unit == trial.PerSecond
}

func (s *Summary) addBars(p *plot.Plot, scenario trial.Scenario, rows []trial.Row, offset vg.Length, fill color.Color) error {
	ratios := make(plotter.Values, len(rows))
	var marks plotter.XYLabels
	for i, row := range rows {
		if ratio, ok := s.ratio(scenario, row, ""); ok {
			ratios[i] = ratio
			marks.XYs = append(marks.XYs, plotter.XY{X: ratio, Y: float64(i)})
			marks.Labels = append(marks.Labels, fmt.Sprintf("%.1fx", ratio))
		}
	}
	bars, err := plotter.NewBarChart(ratios, barWidth)
	if err != nil {
		return err
	}
	bars.Horizontal = true
	bars.Offset = offset
	bars.Color = fill
	bars.LineStyle.Width = 0
	labels, err := plotter.NewLabels(marks)
	if err != nil {
		return err
	}
	labels.Offset = vg.Point{X: 3, Y: offset}
	for i := range labels.TextStyle {
		labels.TextStyle[i].YAlign = text.YCenter
		labels.TextStyle[i].Font.Variant = "Sans"
	}
	p.Add(bars, labels)
	p.Legend.Add(scenario.String(), bars)
	return nil
}
