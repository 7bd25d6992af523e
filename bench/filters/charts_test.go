package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/plot/plotter"

	"github.com/winnow/winnow/internal/bloom"
)

// chartKeys makes measuredRate wait for chartHits false positives.
const (
	chartKeys = 20_000
	chartHits = chartKeys / 1000
)

var testCharts = sync.OnceValues(func() ([]chart, error) { return charts(chartKeys) })

func allCharts(t *testing.T) []chart {
	t.Helper()
	all, err := testCharts()
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// valuesOf returns the series with the given name, from whichever chart has it.
func valuesOf(t *testing.T, name string) plotter.XYs {
	t.Helper()
	for _, c := range allCharts(t) {
		for _, s := range c.series {
			if s.name == name && len(s.xys) > 0 {
				return s.xys
			}
		}
	}
	t.Fatalf("no chart has %q", name)
	return nil
}

// A count of h hits has a standard deviation of √h, and four of those are allowed.
func TestMeasuredRatesLieOnTheirCurves(t *testing.T) {
	for measured, predicted := range map[string]string{
		"Blocked filter, measured": "Blocked filter, predicted",
		"Classic filter, measured": "Textbook formula",
	} {
		curve := valuesOf(t, predicted)
		for _, point := range valuesOf(t, measured) {
			i := slices.IndexFunc(curve[1:len(curve)-1], func(xy plotter.XY) bool { return xy.X >= point.X })
			if i < 0 {
				i = len(curve) - 2
			}
			a, b := curve[i], curve[i+1]
			want := a.Y * math.Pow(b.Y/a.Y, (point.X-a.X)/(b.X-a.X))
			hits := max(chartHits, want*chartKeys)
			if math.Abs(math.Log(point.Y/want)) > 4/math.Sqrt(hits) {
				t.Errorf("%s: %.3g at %.1f bits, where the curve has %.3g", measured, point.Y, point.X, want)
			}
		}
	}
}

func TestEachBitOfAFingerprintHalvesTheMeasuredRate(t *testing.T) {
	points := valuesOf(t, "Fuse filter, measured")
	for i, point := range points {
		width := float64(4 + i)
		want := math.Exp2(-width)
		if math.Abs(math.Log(point.Y/want)) > 4/math.Sqrt(max(chartHits, want*chartKeys)) || point.X < 1.125*width || point.X > 1.3*width {
			t.Errorf("fingerprints of %g bits: %.3g at %.1f bits per key", width, point.Y, point.X)
		}
	}
}

func TestAutomaticPrefixesSpareMostScansABlock(t *testing.T) {
	for _, point := range valuesOf(t, "A filter of keys alone (format 1)") {
		if point.Y < 0.5 {
			t.Errorf("without prefixes: %v", point)
		}
	}
	for _, keys := range []string{"text keys", "binary keys"} {
		for _, point := range valuesOf(t, "Automatic prefixes, "+keys) {
			if point.Y > 0.2 || point.X >= 4 && point.Y > 0.05 {
				t.Errorf("%s: %v", keys, point)
			}
		}
	}
}

func TestDepthChartHasTheFiguresOfTheTutorial(t *testing.T) {
	uniform := valuesOf(t, "The same bits at every level")
	byFour := valuesOf(t, "Best spread, levels grow 4 times")
	byTen := valuesOf(t, "Best spread, levels grow 10 times")
	if five := 4; uniform[five].X != 5 || math.Abs(uniform[five].Y-4.9) > 0.05 || math.Abs(byTen[five].Y-1.4) > 0.05 {
		t.Errorf("five levels waste %v and %v, want 4.9 and 1.4", uniform[five], byTen[five])
	}
	for i := 1; i < len(uniform); i++ {
		if byTen[i].Y >= byFour[i].Y || byFour[i].Y >= uniform[i].Y {
			t.Errorf("the curves are out of order: %v, %v, %v", byTen[i], byFour[i], uniform[i])
		}
	}
}

func TestLeastWasteMatchesAnExhaustiveSearch(t *testing.T) {
	shares := levelShares(2, 10)
	want := math.Inf(1)
	for small := 0.0; small < 60; small += 0.01 {
		want = min(want, bloom.BestRate(small)+bloom.BestRate((bitsPerKey-small*shares[0])/shares[1]))
	}
	if got := leastWaste(shares, bitsPerKey); math.Abs(got-want) > 0.005*want {
		t.Errorf("got %g, want %g", got, want)
	}
}

func savedImage(t *testing.T, c chart) image.Image {
	t.Helper()
	path := filepath.Join(t.TempDir(), c.file)
	if err := c.save(path); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	img, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return img
}

// Each series is drawn alone, so that none covers another.
func TestEveryValueIsDrawnWhereTheAxesPutIt(t *testing.T) {
	for _, c := range allCharts(t) {
		for _, s := range c.series {
			c.series = []series{s}
			img := savedImage(t, c)
			p, err := c.plot()
			if err != nil {
				t.Fatal(err)
			}
			_, area := newImage()
			data := p.DataCanvas(area)
			for _, xy := range s.xys {
				x := int(data.X(c.x.share(xy.X)).Dots(dotsPerInch))
				y := img.Bounds().Dy() - int(data.Y(c.y.share(xy.Y)).Dots(dotsPerInch))
				if !inkNear(img, x, y, s.style.ink) {
					t.Errorf("%s: %s has no ink at %v", c.file, s.name, xy)
				}
			}
		}
	}
}

// share returns how far along the axis v lies, from 0 to 1.
func (a axis) share(v float64) float64 {
	if a.log {
		return math.Log(v/a.min) / math.Log(a.max/a.min)
	}
	return (v - a.min) / (a.max - a.min)
}

func inkNear(img image.Image, x, y int, ink color.RGBA) bool {
	for i := range 25 {
		if color.RGBAModel.Convert(img.At(x-2+i%5, y-2+i/5)) == ink {
			return true
		}
	}
	return false
}
