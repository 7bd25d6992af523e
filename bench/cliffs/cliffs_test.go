package main

import (
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/winnow/winnow"
)

func TestEverySamplePrintsItsCosts(t *testing.T) {
	dir := t.TempDir()
	var out strings.Builder
	if err := run(t.Context(), []string{"-scale=0.002", "-dir=" + dir}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(out.String(), "\n")[2:]
	for _, s := range allSamples() {
		for _, c := range s.costs {
			cells := strings.Split(lines[0], "|")
			ratio, err := strconv.ParseFloat(strings.Trim(cells[6], " x"), 64)
			if !strings.Contains(cells[1], s.name) || !strings.Contains(cells[2], c.title) || err != nil || !(ratio > 0) {
				t.Errorf("%s, %s: got %q", s.name, c.title, lines[0])
			}
			lines = lines[1:]
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestRatioIsJudgedAboveTheFloor(t *testing.T) {
	s := sample{
		limit: 3,
		costs: []cost{{"cliff", "ms", 1}, {"trifle", "ms", 1}},
		measure: func(t *trial) ([]float64, error) {
			return []float64{float64(t.either(40, 10)), 0.01 * float64(t.either(90, 1))}, nil
		},
	}
	var out strings.Builder
	if err := s.report(&out, trial{dir: t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	const want = "| | cliff | ms | 40.0 | 10.0 | 4.00x | 3x: **missed** | | | trifle | ms | 0.900 | 0.010 | 1.00x | 3x: met |"
	if got := strings.Join(strings.Fields(out.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWrongAnswersAreErrors(t *testing.T) {
	db, err := winnow.Open(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := errors.Join(putAll(db, tenKeys), tenKeys.scanner(db)()); err != nil {
		t.Fatal(err)
	}
	tr := &trial{ctx: t.Context(), scale: 0.001}
	forgetful := tr.winnowCounter(db)
	if err := forgetful.increment(); err != nil {
		t.Fatal(err)
	}
	_, miscounted := tr.timeIncrements(forgetful, 1)
	for name, err := range map[string]error{
		"a missing key": series{"a/", 11, 16}.scanner(db)(),
		"an extra key":  series{"a/", 9, 16}.scanner(db)(),
		"other values":  series{"a/", 10, 8}.scanner(db)(),
		"another value": series{"a/", 10, 8}.checkSpread(db, 1),
		"keys left":     tenKeys.checkEmpty(db),
		"another head":  tenKeys.checkHead(db, 1),
		"another count": miscounted,
	} {
		if !errors.Is(err, errWrongAnswer) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-samples=purge,nope*": `no sample matches "nope*"`,
		"-samples=":            `no sample matches ""`,
		"-scale=0":             "-scale",
		"-scale=NaN":           "-scale",
		"-dir=main.go":         "main.go",
		"purge":                "unexpected argument",
	} {
		err := run(t.Context(), strings.Fields(args), io.Discard, io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
