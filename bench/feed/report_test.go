package main

import (
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestEveryRowHasARatioAndNothingIsLeft(t *testing.T) {
	dir := t.TempDir()
	var out strings.Builder
	if err := run(t.Context(), []string{"-scale=0.002", "-dir=" + dir}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	rows := strings.Split(strings.TrimSpace(out.String()), "\n")[2:]
	for _, row := range rows {
		if ratio, err := strconv.ParseFloat(strings.TrimSpace(strings.Split(row, "|")[4]), 64); err != nil || !(ratio > 0) {
			t.Errorf("got %q", row)
		}
	}
	if left, err := os.ReadDir(dir); len(rows) != 7 || err != nil || len(left) > 0 {
		t.Errorf("%d rows, and %v, %v left", len(rows), left, err)
	}
}
