package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/bench/internal/proc"
	"github.com/winnow/winnow/bench/internal/report"
	"github.com/winnow/winnow/bench/internal/trial"
)

func TestMain(m *testing.M) {
	trial.ServeIfChild()
	os.Exit(m.Run())
}

// compare runs the command on a tiny store and returns what it printed.
func compare(t *testing.T, args ...string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the comparison needs Linux")
	}
	dir := t.TempDir()
	var out strings.Builder
	if !strings.HasPrefix(args[0], "-corpus") {
		args = append([]string{"-keys=1500"}, args...)
	}
	args = append([]string{"-memory=16", "-duration=5ms", "-rounds=1", "-dir=" + dir}, args...)
	if err := run(t.Context(), args, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
	return out.String()
}

// possibleRows returns the rows that the temporary directory's file system allows.
func possibleRows(t *testing.T) []trial.Row {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "probe"), make([]byte, 1<<16), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := proc.Evict(dir); !errors.Is(err, proc.ErrResident) {
		return trial.AllRows()
	}
	t.Log("leaving out the cold rows: the temporary directory is in memory")
	return slices.DeleteFunc(trial.AllRows(), func(row trial.Row) bool {
		return slices.Contains([]string{"cold", "open-clean", "open-read"}, row.Name) || strings.HasPrefix(row.Name, "disk-")
	})
}

func takesPart(engine driver.Engine, row string) bool {
	switch {
	case engine.ReadsOnly:
		return slices.Contains(strings.Fields("absent-1 absent-2 absent-many present-1 present-2 seek scan list cold empty-text empty-binary"), row) ||
			strings.HasPrefix(row, "disk-")
	case row == "cgo":
		return engine.Name == "rocksdb"
	case row == "heap" || row == "empty-blocks":
		return engine.Name == "winnow"
	case slices.Contains(strings.Fields("has allocs-has list empty-text empty-binary"), row):
		return engine.Name != "rocksdb"
	}
	return true
}

func TestEveryEnginePassesEveryRow(t *testing.T) {
	rows := possibleRows(t)
	var names []string
	for _, row := range rows {
		names = append(names, row.Name)
	}
	for _, engine := range driver.Engines() {
		t.Run(engine.Name, func(t *testing.T) {
			t.Parallel()
			saved := filepath.Join(t.TempDir(), "results.json")
			table := compare(t, "-engines="+engine.Name, "-rows="+strings.Join(names, ","), "-json="+saved)
			results, err := report.Load([]string{saved})
			if err != nil {
				t.Fatal(err)
			}
			for _, row := range rows {
				figure, measured := results[0].Rounds[0].Figures[row.Name]
				if measured != takesPart(engine, row.Name) || measured && row.Unit == trial.PerSecond && figure <= 0 {
					t.Errorf("%s: figure %v, measured %v", row.Name, figure, measured)
				}
			}
			if again := compare(t, "-rounds=0", "-load="+saved); again != table {
				t.Errorf("saved results show as\n%s\nnot as\n%s", again, table)
			}
		})
	}
}

func TestEveryEngineTakesOtherShapes(t *testing.T) {
	t.Parallel()
	table := compare(t, "-shapes=random,url", "-keys=100", "-value=65536", "-rows=present-1,absent-many,scan")
	if n := strings.Count(table, "Full scan"); n != 2 {
		t.Errorf("%d tables, want 2:\n%s", n, table)
	}
}

func TestEveryEngineMeasuresTheUsualRowsOfACorpus(t *testing.T) {
	for name, want := range map[string]string{"text": "12x: ", "random-32k": "1x badger"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			saved := filepath.Join(t.TempDir(), "results.json")
			if table := compare(t, "-corpus="+name, "-size=1", "-json="+saved); !strings.Contains(table, want) {
				t.Errorf("no target %q in\n%s", want, table)
			}
			results, err := report.Load([]string{saved})
			if err != nil {
				t.Fatal(err)
			}
			for i, engine := range driver.Engines() {
				round := results[0].Rounds[i]
				for _, row := range round.Scenario.Rows(nil) {
					if _, measured := round.Figures[row]; measured != takesPart(engine, row) {
						t.Errorf("%s, %s: measured %v", engine.Name, row, measured)
					}
				}
			}
		})
	}
}

func TestEveryCorpusIsStoredAndReadBack(t *testing.T) {
	t.Parallel()
	table := compare(t, "-corpus=names,json,urls,hashes,files,random-1m", "-size=1", "-engines=winnow", "-rows=present-1,absent-1,scan,sync-1")
	if n := strings.Count(table, "Full scan"); n != 6 || strings.Contains(table, "Synced") {
		t.Errorf("want 6 tables without synced puts:\n%s", table)
	}
}

func TestProfileIsWritten(t *testing.T) {
	t.Parallel()
	profile := filepath.Join(t.TempDir(), "cpu.pprof")
	compare(t, "-engines=goleveldb", "-rows=pause", "-profile="+profile)
	if info, err := os.Stat(profile); err != nil || info.Size() == 0 {
		t.Errorf("profile: %v, %v", info, err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-engines=nope":            `no engine "nope"`,
		"-rows=scan,nope*":         `no row matches "nope*"`,
		"-rows=":                   "need an item",
		"-keys=2G":                 "-keys",
		"-keys=9999999M":           "-keys",
		"-shapes=round":            `no key shape "round"`,
		"-corpus=nope":             `no corpus "nope"`,
		"-corpus=text -size=1G":    "-size",
		"-corpus=text -size=9999":  "a corpus of 9999 MiB",
		"-corpus=text -keys=1M":    "-keys does not go with -corpus",
		"-corpus=text -rows=sync*": "keys of their own",
		"-corpus=text -free=1024":  "compete",
		"-size=64":                 "-size needs -corpus",
		"-free=100":                "at least twice",
		"-free=1024":               "fit in 1024 MiB",
		"-value=0":                 "values of 0 bytes",
		"-memory=1":                "1 MiB of memory",
		"-rounds=0":                "needs -load",
		"-duration=0":              "-duration",
		"-profile=cpu.pprof":       "-profile needs one",
		"-json=main.go":            "main.go exists",
		"-rounds=0 -load=flags.go": "flags.go does not hold results",
		"pebble":                   "unexpected argument",
	} {
		err := run(t.Context(), strings.Fields(args), io.Discard, io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
