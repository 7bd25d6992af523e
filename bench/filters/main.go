// Filters times Winnow's filters against bits-and-blooms/bloom, Pebble's and
// FastFilter/xorfilter, and prints the result as Markdown. With -charts it draws
// the charts of docs/filter-tutorial.md instead.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

func main() {
	if err := run(os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "filters:", err)
		os.Exit(1)
	}
}

func run(args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("filters", flag.ContinueOnError)
	flags.SetOutput(stderr)
	keys := flags.Int("keys", 1_000_000, "keys in a filter; some rows use 10 or 100 times as many")
	rounds := flags.Int("rounds", 7, "turns that each contender takes")
	charts := flags.String("charts", "", "draw the charts into this `directory`, and time nothing")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *keys < 1000 || *keys > 10_000_000:
		return fmt.Errorf("-keys is %d, and must be from 1000 to 10000000", *keys)
	case *rounds < 1:
		return fmt.Errorf("-rounds is %d, and must be at least 1", *rounds)
	case *charts != "":
		return drawCharts(*charts, *keys)
	}
	report, err := timings(*keys, *rounds)
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, report)
	return err
}
