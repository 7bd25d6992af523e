package main

import (
	"io"
	"os"
	"strings"
	"testing"
)

func TestEveryOperationIsPrintedAndNothingIsLeft(t *testing.T) {
	dir := t.TempDir()
	var out strings.Builder
	if err := run(t.Context(), []string{"-keys=2000", "-rounds=1", "-dir=" + dir}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, op := range operations {
		if !strings.Contains(out.String(), "| "+op.title+" ") {
			t.Errorf("%s is not in\n%s", op.title, &out)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestTargetsAreJudgedByTheMedianOfTheTurns(t *testing.T) {
	var all timings
	for op := range all {
		all[op] = [storeCount][]float64{plain: {100, 200, 100}, encrypted: {125, 250, 900}, badger: {250, 500, 100}}
	}
	var out strings.Builder
	if err := all.report(&out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| Put | 100 | 250 | 250 | 1.25x (1.3x: met) | 2.00x (3x: **missed**) |",
		"| Get | 100 | 250 | 250 | 1.25x (1.2x: **missed**) |",
	} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("%s is not in\n%s", want, &out)
		}
	}
}
