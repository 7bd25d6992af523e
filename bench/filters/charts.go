package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/winnow/winnow/filter/classic"
	"github.com/winnow/winnow/internal/bloom"
)

var (
	blue   = color.RGBA{0x00, 0x72, 0xB2, 0xFF}
	orange = color.RGBA{0xD5, 0x5E, 0x00, 0xFF}
	green  = color.RGBA{0x00, 0x9E, 0x73, 0xFF}
)

func drawCharts(dir string, keys int) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	rates, err := rateChart(keys)
	if err != nil {
		return err
	}
	return errors.Join(rates.save(filepath.Join(dir, "filter-rates.png")), depthChart().save(filepath.Join(dir, "filter-depth.png")))
}

// rateChart shows the two models as lines, and real filters as points.
func rateChart(n int) (*chart, error) {
	keys := makeKeys(0, n)
	var blockedModel, classicModel, blockedSeen, classicSeen plotter.XYs
	for b := 4.0; b <= 26; b += 0.25 {
		blockedModel = append(blockedModel, plotter.XY{X: b, Y: bloom.BestRate(b)})
		classicModel = append(classicModel, plotter.XY{X: b, Y: textbookRate(b)})
	}
	for b := 4.0; b <= 26; b += 2 {
		blockedSeen = append(blockedSeen, plotter.XY{X: b, Y: measuredRate(newKernel(keys, b).mayContain, n)})
		f, err := classic.New(n, textbookRate(b))
		if err != nil {
			return nil, err
		}
		for i := range keys {
			f.Add(keys[i][:])
		}
		classicSeen = append(classicSeen, plotter.XY{X: 8 * float64(f.SizeBytes()) / float64(n), Y: measuredRate(f.MayContain, n)})
	}

	c := newChart(fmt.Sprintf("Measured and predicted false positives, %s keys", short(n)), "Bits per key", "False positives")
	c.line("Blocked filter, predicted", blockedModel, blue)
	c.points("Blocked filter, measured", blockedSeen, blue, draw.CircleGlyph{})
	c.line("Textbook formula", classicModel, orange)
	c.points("Classic filter, measured", classicSeen, orange, draw.BoxGlyph{})
	c.X.Min = 3.5
	c.X.Max = 26.5
	c.X.Tick.Marker = ticks(4, 26, 2)
	c.Y.Min = 2e-6
	c.Y.Max = 0.3
	c.Y.Scale = plot.LogScale{}
	c.Y.Tick.Marker = plot.ConstantTicks{
		{Value: 1e-1, Label: "10%"}, {Value: 1e-2, Label: "1%"}, {Value: 1e-3, Label: "0.1%"},
		{Value: 1e-4, Label: "0.01%"}, {Value: 1e-5, Label: "0.001%"},
	}
	return c, nil
}

func textbookRate(bits float64) float64 { return math.Exp(-bits * math.Ln2 * math.Ln2) }

// measuredRate probes absent keys until n/1000 have passed, which for a million
// keys leaves a sampling error of 3%.
func measuredRate(mayContain func([]byte) bool, n int) float64 {
	var k key
	hits, probes := 0, 0
	for ; hits < n/1000 || probes < n; probes++ {
		if mayContain(k.set(n + probes)) {
			hits++
		}
	}
	return float64(hits) / float64(probes)
}

// depthChart shows what the model says an absent key costs as a tree deepens.
func depthChart() *chart {
	const maxLevels = 7
	c := newChart(fmt.Sprintf("Wasted reads at an average of %d bits per key", bitsPerKey), "Levels in the tree", "Wasted reads per 100 absent keys")
	series := func(name string, ink color.Color, shape draw.GlyphDrawer, waste func(levels int) float64) {
		var xys plotter.XYs
		for levels := 1; levels <= maxLevels; levels++ {
			xys = append(xys, plotter.XY{X: float64(levels), Y: 100 * waste(levels)})
		}
		c.line("", xys, ink)
		c.points(name, xys, ink, shape)
	}
	series("The same bits at every level", orange, draw.BoxGlyph{}, func(levels int) float64 {
		return float64(levels) * bloom.BestRate(bitsPerKey)
	})
	series("Best spread, levels grow 4 times", green, draw.PyramidGlyph{}, func(levels int) float64 {
		return leastWaste(levelShares(levels, 4), bitsPerKey)
	})
	series("Best spread, levels grow 10 times", blue, draw.CircleGlyph{}, func(levels int) float64 {
		return leastWaste(levelShares(levels, 10), bitsPerKey)
	})
	c.Legend.Left = true
	c.Legend.XOffs = 10
	c.X.Min = 0.8
	c.X.Max = maxLevels + 0.2
	c.X.Tick.Marker = ticks(1, maxLevels, 1)
	c.Y.Min = 0
	c.Y.Max = 7.5
	c.Y.Tick.Marker = ticks(0, 7, 1)
	return c
}

// A chart keeps its errors for save to return.
type chart struct {
	*plot.Plot
	err error
}

func newChart(title, x, y string) *chart {
	p := plot.New()
	p.Title.Text = title
	p.X.Label.Text = x
	p.Y.Label.Text = y
	p.Title.Padding = 8
	p.X.Label.Padding = 6
	p.Y.Label.Padding = 6
	for _, f := range []*font.Font{
		&p.Title.TextStyle.Font, &p.Legend.TextStyle.Font,
		&p.X.Label.TextStyle.Font, &p.Y.Label.TextStyle.Font, &p.X.Tick.Label.Font, &p.Y.Tick.Label.Font,
	} {
		f.Variant = "Sans"
	}
	p.Legend.Top = true
	p.Legend.Padding = 4
	grid := plotter.NewGrid()
	grid.Horizontal.Color = color.Gray{Y: 0xC8}
	grid.Vertical.Color = nil
	p.Add(grid)
	return &chart{Plot: p}
}

// line draws a line, which has an entry in the legend if it has a name.
func (c *chart) line(name string, xys plotter.XYs, ink color.Color) {
	l, err := plotter.NewLine(xys)
	if err != nil {
		c.err = errors.Join(c.err, err)
		return
	}
	l.Color = ink
	l.Width = 1.5
	if c.Add(l); name != "" {
		c.Legend.Add(name, l)
	}
}

func (c *chart) points(name string, xys plotter.XYs, ink color.Color, shape draw.GlyphDrawer) {
	s, err := plotter.NewScatter(xys)
	if err != nil {
		c.err = errors.Join(c.err, err)
		return
	}
	s.GlyphStyle = draw.GlyphStyle{Color: ink, Radius: 3.5, Shape: shape}
	c.Add(s)
	c.Legend.Add(name, s)
}

func (c *chart) save(path string) error {
	if c.err != nil {
		return c.err
	}
	const margin = 12
	image := vgimg.NewWith(vgimg.UseWH(8*vg.Inch, 4.5*vg.Inch), vgimg.UseDPI(120))
	c.Draw(draw.Crop(draw.New(image), margin, -margin, margin, -margin))
	var buf bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&buf); err != nil {
		return err
	}
	return os.WriteFile(path, buf.Bytes(), 0o644)
}

func ticks(from, to, step int) (marks plot.ConstantTicks) {
	for v := from; v <= to; v += step {
		marks = append(marks, plot.Tick{Value: float64(v), Label: strconv.Itoa(v)})
	}
	return marks
}
