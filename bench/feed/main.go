// Feed measures the change feed and backups, each beside what it is judged by.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench/internal/program"
)

func main() { program.Main("feed", run) }

var parts = []struct {
	name    string
	measure func(*trial, context.Context) error
}{
	{"latency", (*trial).latency}, {"puts", (*trial).puts}, {"loss", (*trial).loss}, {"backups", (*trial).backups},
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("feed", flag.ContinueOnError)
	flags.SetOutput(stderr)
	only := flags.String("only", "", "the one `part` to measure: latency, puts, loss or backups")
	scale := flags.Float64("scale", 1, "`share` of the full sizes and times, from 0.001 to 1")
	dir := flags.String("dir", os.TempDir(), "`directory` on the disk to measure, with 4 GiB free")
	if err := flags.Parse(args); err != nil {
		return err
	}
	var chosen []func(*trial, context.Context) error
	for _, part := range parts {
		if *only == "" || *only == part.name {
			chosen = append(chosen, part.measure)
		}
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(chosen) == 0:
		return fmt.Errorf("-only is %q: need latency, puts, loss or backups", *only)
	}
	if err := program.CheckScale(*scale); err != nil {
		return err
	}
	fmt.Fprint(stdout, "| What | Measured | Beside | Ratio |\n|---|---|---|---|\n")
	for _, measure := range chosen {
		root, err := os.MkdirTemp(*dir, "winnow-feed-")
		if err != nil {
			return err
		}
		if err := errors.Join(measure(&trial{root, *scale, stdout}, ctx), os.RemoveAll(root)); err != nil {
			return err
		}
	}
	return nil
}

// A trial is one part of the benchmark, with a directory of its own.
type trial struct {
	root  string
	scale float64
	out   io.Writer
}

func (t *trial) scaled(n int) int { return max(int(float64(n)*t.scale), 3) }

func (t *trial) row(what, measured, beside string, ratio float64) {
	fmt.Fprintf(t.out, "| %s | %.2g |\n", strings.Join([]string{what, measured, beside}, " | "), ratio)
}

// withStore runs use on a new store, beside which it may make other directories. Then it removes them all.
func (t *trial) withStore(opts *winnow.Options, use func(db *winnow.DB, beside string) error) error {
	dir, err := os.MkdirTemp(t.root, "")
	if err != nil {
		return err
	}
	db, err := winnow.Open(dir+"/store", opts)
	if err != nil {
		return err
	}
	return errors.Join(use(db, dir), db.Close(), os.RemoveAll(dir))
}
