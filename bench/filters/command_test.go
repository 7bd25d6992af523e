package main

import (
	"io"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheCommandDrawsTheChartsThatTheDocsHave(t *testing.T) {
	names := func(dir string) []string {
		paths, _ := filepath.Glob(filepath.Join(dir, "filter-*")) // the pattern is valid
		for i := range paths {
			paths[i] = filepath.Base(paths[i])
		}
		return paths
	}
	dir := filepath.Join(t.TempDir(), "new")
	if err := run([]string{"-keys=2000", "-charts", dir}, io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
	if got, want := names(dir), names("../../docs/img"); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("drew %q, and the docs have %q", got, want)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for _, arg := range []string{"-keys=0", "-keys=2000000000", "-rounds=0", "-unknown", "stray"} {
		if run([]string{arg}, io.Discard, io.Discard) == nil {
			t.Errorf("%s was accepted", arg)
		}
	}
}
