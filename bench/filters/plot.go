package main

import (
	"bytes"
	"image/color"
	"os"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A style tells series apart by both color and shape.
type style struct {
	ink   color.RGBA
	shape draw.GlyphDrawer
}

var (
	blue   = style{color.RGBA{0x00, 0x72, 0xB2, 0xFF}, draw.CircleGlyph{}}
	orange = style{color.RGBA{0xD5, 0x5E, 0x00, 0xFF}, draw.BoxGlyph{}}
	green  = style{color.RGBA{0x00, 0x9E, 0x73, 0xFF}, draw.PyramidGlyph{}}
)

// A series is drawn as a line, as points, or as both.
type series struct {
	name         string
	style        style
	line, points bool
	xys          plotter.XYs
}

func (s *series) add(x, y float64) { s.xys = append(s.xys, plotter.XY{X: x, Y: y}) }

type axis struct {
	label    string
	min, max float64
	log      bool
	ticks    plot.ConstantTicks
}

func ticks(from, to, step int) (marks plot.ConstantTicks) {
	for v := from; v <= to; v += step {
		marks = append(marks, plot.Tick{Value: float64(v), Label: strconv.Itoa(v)})
	}
	return marks
}

// rateAxis shows a rate on a logarithmic scale, in percent.
func rateAxis(label string, lowest, highest float64) axis {
	return axis{label: label, min: lowest, max: highest, log: true, ticks: plot.ConstantTicks{
		{Value: 1, Label: "100%"}, {Value: 1e-1, Label: "10%"}, {Value: 1e-2, Label: "1%"},
		{Value: 1e-3, Label: "0.1%"}, {Value: 1e-4, Label: "0.01%"}, {Value: 1e-5, Label: "0.001%"},
	}}
}

func (a axis) applyTo(to *plot.Axis) {
	to.Label.Text = a.label
	to.Label.Padding = 6
	to.Min, to.Max = a.min, a.max
	to.Tick.Marker = a.ticks
	if a.log {
		to.Scale = plot.LogScale{}
	}
}

// A chart is the data of one picture.
type chart struct {
	file       string
	title      string
	x, y       axis
	legendLeft bool
	series     []series
}

func (c chart) plot() (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text = c.title
	p.Title.Padding = 8
	for _, f := range []*font.Font{
		&p.Title.TextStyle.Font, &p.Legend.TextStyle.Font,
		&p.X.Label.TextStyle.Font, &p.Y.Label.TextStyle.Font, &p.X.Tick.Label.Font, &p.Y.Tick.Label.Font,
	} {
		f.Variant = "Sans"
	}
	p.Legend.Top = true
	p.Legend.Padding = 4
	if c.legendLeft {
		p.Legend.Left = true
		p.Legend.XOffs = 10
	}
	grid := plotter.NewGrid()
	grid.Horizontal.Color = color.Gray{Y: 0xC8}
	grid.Vertical.Color = nil
	p.Add(grid)
	for _, s := range c.series {
		if err := s.addTo(p); err != nil {
			return nil, err
		}
	}
	c.x.applyTo(&p.X) // after the series, since each widens the axes
	c.y.applyTo(&p.Y)
	return p, nil
}

func (s series) addTo(p *plot.Plot) error {
	line, points, err := plotter.NewLinePoints(s.xys)
	if err != nil {
		return err
	}
	var sample plot.Thumbnailer
	if s.line {
		line.Color = s.style.ink
		line.Width = 1.5
		p.Add(line)
		sample = line
	}
	if s.points {
		points.GlyphStyle = draw.GlyphStyle{Color: s.style.ink, Radius: 3.5, Shape: s.style.shape}
		p.Add(points)
		sample = points
	}
	p.Legend.Add(s.name, sample)
	return nil
}

const dotsPerInch = 120

// newImage returns a blank image, and the part of it that a chart fills.
func newImage() (*vgimg.Canvas, draw.Canvas) {
	const margin = 12
	image := vgimg.NewWith(vgimg.UseWH(8*vg.Inch, 4.5*vg.Inch), vgimg.UseDPI(dotsPerInch))
	return image, draw.Crop(draw.New(image), margin, -margin, margin, -margin)
}

func (c chart) save(path string) error {
	p, err := c.plot()
	if err != nil {
		return err
	}
	image, area := newImage()
	p.Draw(area)
	var buf bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&buf); err != nil {
		return err
	}
	return os.WriteFile(path, buf.Bytes(), 0o644)
}
