//go:build !wasm

package main

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/report"
	"github.com/winnow/winnow/internal/workload"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"db-bench": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command takes a second to exit under -race
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "figure": figure, "tamper": tamper, "await": await, "notemp": noTemp,
		},
	})
}

// status N ARG... runs db-bench and wants the exit status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	var exit interface{ ExitCode() int }
	if err := ts.Exec("db-bench", args[1:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

var figures = map[string]func(report.Result) float64{
	"operations": func(r report.Result) float64 { return float64(r.Operations) },
	"seconds":    func(r report.Result) float64 { return r.Seconds },
	"found":      func(r report.Result) float64 { return r.PerOp(r.Found) },
	"checked":    func(r report.Result) float64 { return r.PerOp(r.Checked) },
	"blocks":     func(r report.Result) float64 { return r.PerOp(r.Counters.BlocksRead) },
	"skipped":    func(r report.Result) float64 { return float64(r.Counters.Skips) / float64(r.Counters.Probes) },
	"written":    func(r report.Result) float64 { return r.PerOp(r.Counters.UserBytesWritten) },
}

// figure BENCHMARK NAME LOW HIGH checks a figure in the JSON that the last command printed.
func figure(ts *testscript.TestScript, _ bool, args []string) {
	var run report.Run
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &run))
	low, err := strconv.ParseFloat(args[2], 64)
	ts.Check(err)
	high, err := strconv.ParseFloat(args[3], 64)
	ts.Check(err)
	for _, r := range run.Results {
		if r.Name == args[0] {
			if got := figures[args[1]](r); got >= low && got <= high {
				return
			}
			ts.Fatalf("%s of %s is %v", args[1], r.Name, figures[args[1]](r))
		}
	}
	ts.Fatalf("no result for %s", args[0])
}

// tamper DIR KEY [VALUE] puts a value in a store, or deletes the key. The key "#N" is db_bench's
// key N, and "#N." is its absent neighbour.
func tamper(ts *testscript.TestScript, _ bool, args []string) {
	key := []byte(args[1])
	if number, ok := strings.CutPrefix(args[1], "#"); ok {
		digits := strings.TrimSuffix(number, ".")
		record, err := strconv.ParseUint(digits, 10, 64)
		ts.Check(err)
		key = append(workload.CounterKeys(16).Append(nil, record), number[len(digits):]...)
	}
	db, err := winnow.Open(ts.MkAbs(args[0]), nil)
	ts.Check(err)
	if len(args) > 2 {
		err = db.Put(key, []byte(args[2]))
	} else {
		err = db.Delete(key)
	}
	ts.Check(errors.Join(err, db.Close()))
}

// await FILE waits until a report file has a row, which shows that a benchmark is under way.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for range 6000 {
		if rows, _ := os.ReadFile(ts.MkAbs(args[0])); strings.Count(string(rows), "\n") > 1 {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	ts.Fatalf("%s got no row", args[0])
}

// notemp checks that no temporary store is left.
func noTemp(ts *testscript.TestScript, _ bool, _ []string) {
	left, err := os.ReadDir(ts.MkAbs(".tmp"))
	ts.Check(err)
	if len(left) > 0 {
		ts.Fatalf("%s was left behind", left[0].Name())
	}
}
