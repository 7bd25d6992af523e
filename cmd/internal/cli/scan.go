package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

type scanFlags struct {
	rangeFlags
	keyspace                             keyspaceFlag
	limit                                int // or -1
	reverse, keysOnly, count, ttl, asInt bool
}

func (a *app) scanCommand() *cobra.Command {
	f := scanFlags{limit: -1}
	cmd := &cobra.Command{
		Use:   "scan DIR",
		Short: "List keys and values in order",
		Long: `List keys and values in order, a pair to a line, with a tab between them.
On a terminal, control bytes are escaped. A pipe gets them as they are, so use
--hex or export for data that may hold tabs or line breaks.`,
		Example: `  winnow scan ./store --prefix user:
  winnow scan ./store --prefix log: --reverse --limit 10
  winnow scan ./store --start a --end n --count`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := f.keys()
			if err != nil {
				return err
			}
			return a.readingIn(f.keyspace, args[0], func(s space) error {
				if !f.given() {
					a.noteOthers(f.keyspace, s.db, "scans")
				}
				return a.scan(cmd.Context(), s, r, f)
			})
		},
	}
	f.keyspace.add(cmd)
	f.add(cmd)
	addIntFlag(cmd, &f.asInt)
	cmd.Flags().BoolVarP(&f.reverse, "reverse", "r", false, "from the last key to the first")
	addFlag(cmd, &f.limit, "limit", "N", "stop after this many keys", parseCount)
	cmd.Flags().BoolVarP(&f.keysOnly, "keys-only", "k", false, "leave out the values")
	cmd.Flags().BoolVarP(&f.count, "count", "c", false, "print only the number of keys")
	cmd.Flags().BoolVar(&f.ttl, "ttl", false, "add the time until each key expires, after the key")
	return cmd
}

func (a *app) scan(ctx context.Context, s space, r winnow.Range, f scanFlags) error {
	var opts []winnow.IterOption
	if f.reverse {
		opts = append(opts, winnow.Reverse())
	}
	if f.keysOnly || f.count {
		opts = append(opts, winnow.KeysOnly())
	}
	var n int64
	err := walk(ctx, s, r, func(rec records.Record) (more bool, err error) {
		if f.limit == 0 {
			return false, nil
		}
		n++
		if !f.count {
			err = a.printLine(rec, f)
		}
		return n != int64(f.limit), err
	}, opts...)
	if f.count && err == nil {
		a.stdout.printf("%d\n", n)
	}
	return err
}

var tab, lineEnd = []byte("\t"), []byte("\n")

func (a *app) printLine(rec records.Record, f scanFlags) error {
	if f.asInt && !f.keysOnly {
		n, err := decodeInt(rec.Key, rec.Value)
		if err != nil {
			return err
		}
		rec.Value = strconv.AppendInt(nil, n, 10)
	}
	out := a.stdout
	out.field(rec.Key, bool(f.hex))
	if f.ttl {
		out.printf("\t%s", timeLeft(rec.Expiry))
	}
	if !f.keysOnly {
		_, _ = out.Write(tab) // the last write repeats any error
		out.field(rec.Value, bool(f.hex) && !f.asInt)
	}
	_, err := out.Write(lineEnd)
	return err
}
