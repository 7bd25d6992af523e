// Cliffs measures operations beside something that should not concern them, and again without
// it, and prints both costs and their ratio. It uses only the API of Winnow's first release, so
// that it can measure any version.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/winnow/winnow/bench/internal/program"
)

func main() { program.Main("cliffs", run) }

const lineFormat = "| %-17s | %-47s | %-5s | %9s | %9s | %8s | %-17s |\n"

// run prints each sample as soon as it is measured. One that fails does not stop the others.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("cliffs", flag.ContinueOnError)
	flags.SetOutput(stderr)
	patterns := flags.String("samples", "*", "`list` of samples, or patterns such as 'txn*':"+sampleHelp())
	scale := flags.Float64("scale", 1, "`share` of the full sizes and times, from 0.001 to 1")
	dir := flags.String("dir", os.TempDir(), "`directory` for the stores, on the disk to measure")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err := program.CheckScale(*scale); err != nil {
		return err
	}
	samples, err := selectSamples(strings.Split(*patterns, ","))
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(*dir, "winnow-cliffs-")
	if err != nil {
		return err
	}

	fmt.Fprintf(stdout, lineFormat, "Name", "Cost", "Unit", "Sample", "Control", "Ratio", "Target")
	fmt.Fprintf(stdout, lineFormat, "-", "-", "-", "-:", "-:", "-:", "-")
	var failures error
	for _, s := range samples {
		if ctx.Err() != nil {
			break
		}
		if err := s.report(stdout, trial{ctx: ctx, dir: scratch, scale: *scale}); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return errors.Join(failures, ctx.Err(), os.RemoveAll(scratch))
}

func (s sample) report(out io.Writer, t trial) error {
	control, err := t.run(s.measure)
	if err != nil {
		return fmt.Errorf("control: %w", err)
	}
	t.bystander = true
	measured, err := t.run(s.measure)
	if err != nil {
		return err
	}
	for i, c := range s.costs {
		ratio := c.ratio(measured[i], control[i])
		verdict := "met"
		if ratio > s.limit {
			verdict = "**missed**"
		}
		_, err := fmt.Fprintf(out, lineFormat, s.name, c.title, c.unit,
			number(measured[i]), number(control[i]), number(ratio)+"x", fmt.Sprintf("%gx: %s", s.limit, verdict))
		if err != nil {
			return err
		}
	}
	return nil
}

func sampleHelp() string {
	var help strings.Builder
	for _, s := range allSamples() {
		fmt.Fprintf(&help, "\n  %-17s %s", s.name, s.about)
	}
	return help.String() + "\n"
}

// number gives three digits, or more for the sake of whole numbers or of a tiny one.
func number(x float64) string {
	if x > 0 && x < 0.01 {
		return strconv.FormatFloat(x, 'g', 2, 64)
	}
	decimals := 3
	for limit := 1.0; x >= limit && decimals > 0; limit *= 10 {
		decimals--
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}
