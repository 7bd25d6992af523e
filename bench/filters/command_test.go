package main

import (
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/bloom"
)

func TestTimingsAreTwoTables(t *testing.T) {
	var out strings.Builder
	if err := run([]string{"-keys=2000", "-rounds=1"}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"| 2000 keys |", "| Pebble |", "| Comparison |", "`MayContain`, 200000 keys |", "behind a mutex"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestRivalsHaveEqualMemory(t *testing.T) {
	const n = 100_000
	all, err := contenders(makeKeys(0, n))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range all[:kernelPortable+1] {
		if bits := 8 * float64(c.bytes) / n; math.Abs(bits-bitsPerKey) > 0.02 {
			t.Errorf("%s has %.3f bits per key", c.name, bits)
		}
	}
}

func TestChartsAreImages(t *testing.T) {
	dir := t.TempDir()
	if err := run([]string{"-keys=5000", "-charts", dir}, io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"filter-rates.png", "filter-depth.png"} {
		f, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := png.Decode(f); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		f.Close()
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

func TestBadArgumentsAreRefused(t *testing.T) {
	for _, arg := range []string{"-keys=0", "-keys=2000000000", "-rounds=0", "-unknown", "stray"} {
		if run([]string{arg}, io.Discard, io.Discard) == nil {
			t.Errorf("%s was accepted", arg)
		}
	}
}
