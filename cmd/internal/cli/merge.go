package cli

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

// intSize is the length of a value of winnow.SumInt64.
const intSize = 8

func parseOperator(name string) (*winnow.MergeOperator, error) {
	switch strings.TrimPrefix(strings.ToLower(name), "winnow.") {
	case "sum", "sumint64":
		return winnow.SumInt64(), nil
	case "concat":
		return winnow.Concat(), nil
	}
	return nil, errors.New("use sum or concat; only a program can give an operator of its own")
}

// sums reports whether the keyspace's values are counters.
func (s space) sums() bool { return s.stats().Operator == winnow.SumInt64().Name }

func addIntFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVar(into, "int", false, "values are counters of 8 bytes, spelt in decimal")
}

func encodeInt(text []byte) ([]byte, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole number from %d to %d", quote(text), int64(math.MinInt64), int64(math.MaxInt64))
	}
	return binary.BigEndian.AppendUint64(nil, uint64(n)), nil
}

func decodeInt(key, value []byte) (int64, error) {
	if len(value) != intSize {
		return 0, withHint(fmt.Errorf("the value of %s is no counter: its length is %d, not %d", quote(key), len(value), intSize), "Leave out --int to see it.")
	}
	return int64(binary.BigEndian.Uint64(value)), nil
}

func (a *app) mergeCommand() *cobra.Command {
	var f writeFlags
	cmd := &cobra.Command{
		Use:   "merge DIR KEY [OPERAND]",
		Short: "Add to a counter, or append to a value",
		Long: `Change a key's value by the keyspace's merge operator, which create gives it.
For sum the operand is a decimal number, or with --hex its 8 bytes; "get --int"
reads the total. Without OPERAND it is read from standard input. An expiry is
that of this operand alone.`,
		Example: `  winnow create ./store hits --merge sum
  winnow merge ./store --keyspace hits page:1 1 --ttl 1h
  winnow merge ./store --keyspace hits -- page:1 -1
  winnow get ./store --keyspace hits page:1 --int`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.merge(cmd.Context(), args, f) },
	}
	f.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("ttl", "expiry")
	return cmd
}

func (a *app) merge(ctx context.Context, args []string, f writeFlags) error {
	key, err := f.hex.key(args[1])
	if err != nil {
		return err
	}
	operand, err := a.valueFrom(ctx, args[2:], f.hex)
	if err != nil {
		return err
	}
	return a.changingIn(f.keyspace, args[0], func(s space) (err error) {
		switch {
		case s.stats().Operator == "":
			return withHint(fmt.Errorf("%s has no merge operator", describeKeyspace(s.Name())),
				"Give it one with 'winnow create DIR [NAME] --merge sum' or '--merge concat'.")
		case s.sums() && !bool(f.hex):
			if operand, err = encodeInt(operand); err != nil {
				return err
			}
		}
		return s.Merge(key, operand, f.options()...)
	})
}

// mergeAdvice is the advice for winnow.ErrMerge.
func mergeAdvice(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "not opened with"):
		return "That operator is the application's own code, so only the application can merge, or read a key with operands. " +
			"Put, delete, scan --keys-only, inspect, check, compact and backup work without it."
	case strings.Contains(text, "adds numbers"):
		return "The key was put with a value that is no counter. Set it with 'winnow put --int', or delete it."
	}
	return ""
}
