package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/winnow/winnow/filter/classic"
	"github.com/winnow/winnow/internal/bloom"
)

// charts returns the tutorial's charts, with what they measure on filters of n keys.
func charts(n int) ([]chart, error) {
	rates, err := rateChart(n)
	if err != nil {
		return nil, err
	}
	static, err := fuseChart(n)
	if err != nil {
		return nil, err
	}
	prefixes, err := prefixChart(n)
	return []chart{rates, static, depthChart(), prefixes}, err
}

func drawCharts(dir string, keys int) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	all, err := charts(keys)
	if err != nil {
		return err
	}
	for _, c := range all {
		if err := c.save(filepath.Join(dir, c.file)); err != nil {
			return err
		}
	}
	return nil
}

// rateChart shows the two models as lines, and real filters as points.
func rateChart(n int) (chart, error) {
	var (
		blockedModel = series{name: "Blocked filter, predicted", style: blue, line: true}
		blockedSeen  = series{name: "Blocked filter, measured", style: blue, points: true}
		classicModel = series{name: "Textbook formula", style: orange, line: true}
		classicSeen  = series{name: "Classic filter, measured", style: orange, points: true}
	)
	for b := 4.0; b <= 26; b += 0.25 {
		blockedModel.add(b, bloom.BestRate(b))
		classicModel.add(b, textbookRate(b))
	}
	keys := makeKeys(0, n)
	for b := 4.0; b <= 26; b += 2 {
		blockedSeen.add(b, measuredRate(newKernel(keys, b).mayContain, n))
		f, err := classic.New(n, textbookRate(b))
		if err != nil {
			return chart{}, err
		}
		for i := range keys {
			f.Add(keys[i][:])
		}
		classicSeen.add(8*float64(f.SizeBytes())/float64(n), measuredRate(f.MayContain, n))
	}
	return chart{
		file:   "filter-rates.png",
		title:  fmt.Sprintf("Measured and predicted false positives, %s keys", short(n)),
		x:      axis{label: "Bits per key", min: 3.5, max: 26.5, ticks: ticks(4, 26, 2)},
		y:      rateAxis("False positives", 2e-6, 0.3),
		series: []series{blockedModel, blockedSeen, classicModel, classicSeen},
	}, nil
}

// fuseChart shows real fuse filters between the blocked filter and the least that any filter needs.
func fuseChart(n int) (chart, error) {
	var (
		blocked = series{name: "Blocked filter", style: blue, line: true}
		seen    = series{name: "Fuse filter, measured", style: green, line: true, points: true}
		bound   = series{name: "The bound for any filter", style: orange, line: true}
	)
	for b := 4.0; b <= 18; b += 0.25 {
		blocked.add(b, bloom.BestRate(b))
		bound.add(b, math.Exp2(-b))
	}
	keys := makeKeys(0, n)
	for width := 4.0; width <= 16; width++ {
		f, err := buildFuse(keys, math.Exp2(-width))
		if err != nil {
			return chart{}, err
		}
		seen.add(8*float64(f.SizeBytes())/float64(n), measuredRate(f.MayContain, n))
	}
	last := math.Ceil(seen.xys[len(seen.xys)-1].X)
	return chart{
		file:   "filter-fuse.png",
		title:  fmt.Sprintf("False positives for a set that never changes, %s keys", short(n)),
		x:      axis{label: "Bits per key", min: 3.5, max: last, ticks: ticks(4, int(last), 2)},
		y:      rateAxis("False positives", 2e-6, 0.3),
		series: []series{blocked, seen, bound},
	}, nil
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
func depthChart() chart {
	const maxLevels = 7
	var (
		uniform = series{name: "The same bits at every level", style: orange, line: true, points: true}
		byFour  = series{name: "Best spread, levels grow 4 times", style: green, line: true, points: true}
		byTen   = series{name: "Best spread, levels grow 10 times", style: blue, line: true, points: true}
	)
	for levels := 1; levels <= maxLevels; levels++ {
		x := float64(levels)
		uniform.add(x, 100*x*bloom.BestRate(bitsPerKey))
		byFour.add(x, 100*leastWaste(levelShares(levels, 4), bitsPerKey))
		byTen.add(x, 100*leastWaste(levelShares(levels, 10), bitsPerKey))
	}
	return chart{
		file:       "filter-depth.png",
		title:      fmt.Sprintf("Wasted reads at an average of %d bits per key", bitsPerKey),
		x:          axis{label: "Levels in the tree", min: 0.8, max: maxLevels + 0.2, ticks: ticks(1, maxLevels, 1)},
		y:          axis{label: "Wasted reads per 100 absent keys", max: 7.5, ticks: ticks(0, 7, 1)},
		legendLeft: true,
		series:     []series{uniform, byFour, byTen},
	}
}
