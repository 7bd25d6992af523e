package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/winnow/winnow"
)

func TestEveryRowRunsAndCleansUp(t *testing.T) {
	dir := t.TempDir()
	var out strings.Builder
	if err := run(t.Context(), []string{"-scale=0.001", "-dir=" + dir}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, r := range allRows() {
		if !strings.Contains(out.String(), "\n| "+r.name+" ") {
			t.Errorf("no line for %s in:\n%s", r.name, &out)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
	if err := run(t.Context(), []string{"-rows=idle,idel"}, &out, io.Discard); err == nil || !strings.Contains(err.Error(), `"idel"`) {
		t.Errorf("for a misspelt row, got %v", err)
	}
}

func TestAMissedTargetIsMarked(t *testing.T) {
	for measured, want := range map[float64]string{320: "1.25x: met", 321: "1.25x: **missed**"} {
		if got := bounded("heap", "MiB", measured, 256, 1.25).line("memory"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestWrongAnswersAreNoticed(t *testing.T) {
	db, err := winnow.Open("", &winnow.Options{InMemory: true, Merge: winnow.SumInt64()})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	c := &counters{store: db, totals: make([]uint64, 1)}
	records, err := newTable(db, "records", 0, newValues())
	if err := errors.Join(err, c.merge(0), c.check(0), records.put(0), records.get(0)); err != nil {
		t.Fatal(err)
	}
	c.add(0)
	records.version++
	if c.check(0) == nil || records.get(0) == nil {
		t.Error("a lost write passed")
	}
}
