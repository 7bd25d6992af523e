// Encryption measures what it costs to encrypt a store: against a plain one, and against encrypted Badger.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/winnow/winnow/bench/internal/program"
)

func main() { program.Main("encryption", run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := flag.NewFlagSet("encryption", flag.ContinueOnError)
	flags.SetOutput(stderr)
	keys := flags.Int("keys", 1_000_000, "`number` of records in each store, at least 1000")
	valueSize := flags.Int("value-size", 100, "`bytes` of each value, of which half compress away")
	rounds := flags.Int("rounds", 3, "how often each store is made and measured")
	dir := flags.String("dir", os.TempDir(), "`directory` for the stores, on the disk to measure")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *keys < 1000 || *valueSize < 8 || *rounds < 1:
		return errors.New("need -keys of at least 1000, -value-size of at least 8 and -rounds of at least 1")
	}
	data := newDataset(*keys, *valueSize)
	var all timings
	for range *rounds {
		if err := all.addRound(ctx, data, *dir); err != nil {
			return err
		}
	}
	return all.report(stdout)
}
