// Keyspaces measures keyspaces, merges and shared memory, and prints each figure beside its target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/winnow/winnow/bench/internal/program"
)

func main() { program.Main("keyspaces", run) }

// A row is one target, which it may measure in several states of the store.
type row struct {
	name, about string
	measure     func(*bench) ([]figure, error)
}

func allRows() []row {
	return []row{
		{"keyspace", "get and put in one keyspace of 16; in a store of its own", oneOfSixteen},
		{"merge", "merges on 10,000 zipfian counters; Pebble's", mergesAgainstPebble},
		{"counter", "get of a counter after a million merges; of a plain key", counterReads},
		{"memory", "the live heap of 1,000 stores that are written and read in turn; their Memory", sharedMemory},
		{"idle", "the heap and goroutines of an idle store with one key; the limits", idleStores},
	}
}

func selectRows(list string) (rows []row, err error) {
	all := allRows()
	if list == "" {
		return all, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(all, func(r row) bool { return r.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; -h lists them", name)
		}
		rows = append(rows, all[i])
	}
	return rows, nil
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	var help strings.Builder
	for _, r := range allRows() {
		fmt.Fprintf(&help, "\n  %-9s %s", r.name, r.about)
	}
	flags := flag.NewFlagSet("keyspaces", flag.ContinueOnError)
	flags.SetOutput(stderr)
	list := flags.String("rows", "", "`list` of rows, by default all:"+help.String())
	scale := flags.Float64("scale", 1, "`share` of the full sizes, from 0.001 to 1")
	dir := flags.String("dir", os.TempDir(), "`directory` for the stores")
	profile := flags.String("cpuprofile", "", "`file` for a CPU profile, whose tag \"side\" tells the timed parts apart")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("%q is no flag; name rows with -rows", flags.Arg(0))
	}
	if err := program.CheckScale(*scale); err != nil {
		return err
	}
	rows, err := selectRows(*list)
	if err != nil {
		return err
	}
	all := func() error { return measureAll(ctx, rows, *dir, *scale, stdout) }
	if *profile != "" {
		return program.Profiled(*profile, all)
	}
	return all()
}

// measureAll prints each row as soon as it is measured. One that fails does not stop the others.
func measureAll(ctx context.Context, rows []row, dir string, scale float64, out io.Writer) (failures error) {
	fmt.Fprintf(out, lineFormat, "Row", "Cost", "Unit", "Measured", "Control", "Ratio", "Target")
	fmt.Fprintf(out, lineFormat, "-", "-", "-", "-:", "-:", "-:", "-")
	for _, r := range rows {
		if ctx.Err() != nil {
			return errors.Join(failures, ctx.Err())
		}
		figures, err := r.run(ctx, dir, scale)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", r.name, err))
			continue
		}
		for _, f := range figures {
			fmt.Fprint(out, f.line(r.name))
		}
	}
	return failures
}
