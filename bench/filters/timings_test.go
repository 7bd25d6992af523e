package main

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A row is the numbers of one line of a Markdown table, without their units.
type row []float64

// rowsOf returns the rows of every table in text, by their first cell.
func rowsOf(text string) map[string]row {
	rows := map[string]row{}
	for line := range strings.Lines(text) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		for _, cell := range cells[1:] {
			if n, err := strconv.ParseFloat(strings.TrimRight(cell, "%x"), 64); err == nil {
				rows[cells[0]] = append(rows[cells[0]], n)
			}
		}
	}
	return rows
}

// The times are whatever the machine gives. What is checked is that each stands in the right cell.
func TestTablesShowEachContendersOwnFigures(t *testing.T) {
	const n = 5000
	var out strings.Builder
	if err := run([]string{"-keys", strconv.Itoa(n), "-rounds=1"}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	rows := rowsOf(out.String())
	all, err := contenders(makeKeys(0, n))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range all {
		got := rows[c.name]
		bits := 8 * float64(c.bytes) / n
		percent := 100 * float64(c.probe(makeKeys(n, n))) / n
		if len(got) != 5 || math.Abs(got[0]-bits) > 0.051 || math.Abs(got[1]-percent) > 0.0051 || percent == 0 || percent > 2 {
			t.Fatalf("%s has %v, want %.1f bits, %.2f%% and three times, in:\n%s", c.name, got, bits, percent, &out)
		}
	}
	const absent, present = 2, 3 // columns
	for name, want := range map[string]row{
		"`Filter` against bits-and-blooms, absent keys":  {rows["`Filter`"][absent], rows["bits-and-blooms/bloom"][absent]},
		"`Filter` against bits-and-blooms, present keys": {rows["`Filter`"][present], rows["bits-and-blooms/bloom"][present]},
		"`Filter` against Pebble, absent keys":           {rows["`Filter`"][absent], rows["Pebble"][absent]},
		"`Filter` against Pebble, present keys":          {rows["`Filter`"][present], rows["Pebble"][present]},
		"`fuse` against xorfilter, absent keys":          {rows["`fuse`"][absent], rows["FastFilter/xorfilter"][absent]},
		"AVX2 against the portable probe":                {rows["Kernel, AVX2 if present"][absent], rows["Kernel, portable"][absent]},
	} {
		if got := rows[name]; len(got) != 3 || !slices.Equal(got[:2], want) {
			t.Errorf("%s has %v, want %v and their ratio", name, got, want)
		}
	}
}

func TestRatiosAreJudgedAgainstTheirTargets(t *testing.T) {
	reached := ratio{what: "quick", ours: 10, theirs: 30, target: 3}
	missed := ratio{what: "slow", ours: 20, theirs: 50, target: 3}
	for want, ratios := range map[string][]ratio{
		"| quick | 10.0 | 30.0 | 3.00x |\n\nEvery target is met.\n":                                         {reached},
		"| slow | 20.0 | 50.0 | 2.50x |\n| quick | 10.0 | 30.0 | 3.00x |\n\nBelow its target of 3x: slow\n": {missed, reached},
	} {
		var out strings.Builder
		if ratioTable(&out, ratios); !strings.HasSuffix(out.String(), want) {
			t.Errorf("got:\n%s\nwant it to end with:\n%s", &out, want)
		}
	}
}

func TestARaceGivesEachTrialItsOwnQuantile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each slice takes step longer for a key than the one before it.
		slowing := func(step time.Duration) trial {
			var perKey time.Duration
			return func() func([]key) {
				time.Sleep(time.Hour) // preparing does not count
				return func(keys []key) {
					perKey += step
					time.Sleep(perKey * time.Duration(len(keys)))
				}
			}
		}
		got := method{sliceKeys: 20, quantile: 0.25}.race(2, make([]key, 100), slowing(1), slowing(100))
		if want := []float64{3, 300}; !slices.Equal(got, want) {
			t.Errorf("got %v ns, want %v: the third fastest of ten slices", got, want)
		}
	})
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
