package cli

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

func notFound(keys ...string) error {
	return fmt.Errorf("%w: %s", winnow.ErrNotFound, strings.Join(keys, ", "))
}

func (a *app) getCommand() *cobra.Command {
	var asHex hexFlag
	var ttl bool
	cmd := &cobra.Command{
		Use:   "get DIR KEY",
		Short: "Print a key's value",
		Long: `Print a key's value. A pipe or file gets its exact bytes, with no line end
added. On a terminal, control bytes are escaped.`,
		Example: `  winnow get ./store user:1
  winnow get ./store photo:1 > photo.jpg
  winnow get ./store --hex 00ff`,
	}
	asHex.add(cmd)
	cmd.Flags().BoolVar(&ttl, "ttl", false, "print the time until the key expires instead")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		key, err := asHex.key(args[1])
		if err != nil {
			return err
		}
		return reading(args[0], func(db *winnow.DB) error {
			value, expiry, err := db.GetWithExpiry(key)
			switch {
			case errors.Is(err, winnow.ErrNotFound):
				return notFound(quote(key))
			case err != nil:
				return err
			case ttl:
				a.stdout.printf("%s\n", timeLeft(expiry))
			default:
				a.printValue(value, bool(asHex))
			}
			return nil
		})
	}
	return cmd
}

func (a *app) printValue(value []byte, asHex bool) {
	var w io.Writer = a.stdout
	if asHex {
		w = hex.NewEncoder(w)
	}
	_, _ = w.Write(value) // the output keeps its error
	if asHex || a.stdout.terminal && (len(value) == 0 || value[len(value)-1] != '\n') {
		a.stdout.printf("\n")
	}
}

type putFlags struct {
	hex     hexFlag
	ttl     time.Duration
	expiry  time.Time
	keepTTL bool
}

func (a *app) putCommand() *cobra.Command {
	var f putFlags
	cmd := &cobra.Command{
		Use:   "put DIR KEY [VALUE]",
		Short: "Set a key's value",
		Long: `Set a key's value, creating the store if need be. Without VALUE, the value is
the exact bytes of standard input. The write is on disk when the command ends.`,
		Example: `  winnow put ./store user:1 Ada
  winnow put ./store session:9 active --ttl 30m
  winnow put ./store photo:1 < photo.jpg`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.put(cmd.Context(), args, f) },
	}
	f.hex.add(cmd)
	addFlag(cmd, &f.ttl, "ttl", "DURATION", "expire after this long, such as 90s, 12h or 7d", parseTTL)
	addFlag(cmd, &f.expiry, "expiry", "TIME", "expire at this time, such as 2030-01-31T12:00:00Z", parseFutureTime)
	cmd.Flags().BoolVar(&f.keepTTL, "keep-ttl", false, "keep the key's present expiry")
	cmd.MarkFlagsMutuallyExclusive("ttl", "expiry", "keep-ttl")
	return cmd
}

func parseFutureTime(text string) (time.Time, error) {
	t, err := records.ParseTime([]byte(text))
	if err == nil && !t.After(time.Now()) {
		err = errors.New("that time has passed; to remove a key, use delete")
	}
	return t, err
}

func (a *app) put(ctx context.Context, args []string, f putFlags) error {
	key, err := f.hex.key(args[1])
	if err != nil {
		return err
	}
	var value []byte
	if len(args) > 2 {
		value, err = f.hex.decode(args[2])
	} else {
		value, err = a.readValue(ctx, f.hex)
	}
	if err != nil {
		return err
	}
	var opts []winnow.PutOption
	switch {
	case f.ttl > 0:
		opts = append(opts, winnow.WithTTL(f.ttl))
	case !f.expiry.IsZero():
		opts = append(opts, winnow.WithExpiry(f.expiry))
	case f.keepTTL:
		opts = append(opts, winnow.KeepTTL())
	}
	return withStore(args[0], winnow.Options{}, func(db *winnow.DB) error { return db.Put(key, value, opts...) })
}

// readValue reads standard input, and stops as soon as that is too long.
func (a *app) readValue(ctx context.Context, asHex hexFlag) (value []byte, err error) {
	in, err := a.openInput(ctx, standardStream)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	err = a.consume("Reading", in, func(r io.Reader) error {
		value, err = io.ReadAll(io.LimitReader(asHex.decoder(r), winnow.MaxValueSize+1))
		return err
	})
	switch {
	case errors.As(err, new(hex.InvalidByteError)) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, notHex(in.name)
	case len(value) > winnow.MaxValueSize:
		return nil, fmt.Errorf("the value is longer than the store's limit of %d bytes", winnow.MaxValueSize)
	case err == nil && len(value) == 0:
		a.warnEmpty("the value is empty")
	}
	return value, err
}

func (a *app) deleteCommand() *cobra.Command {
	var f rangeFlags
	var all bool
	cmd := &cobra.Command{
		Use:   "delete DIR [KEY...]",
		Short: "Delete keys, or a range of keys",
		Long: `Delete keys, or a range of keys, in one atomic write. If a named key is not
there, the others are deleted and the exit status is 1.`,
		Example: `  winnow delete ./store user:1 user:2
  winnow delete ./store --prefix session:
  winnow delete ./store --start log:2023 --end log:2024`,
	}
	f.add(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "delete every key")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, keys := args[0], args[1:]
		switch named, ranged := len(keys) > 0, f.given(); {
		case named && !ranged && !all:
			return deleteKeys(dir, keys, f.hex)
		case !named && ranged != all:
			return deleteRange(dir, f, all)
		}
		return usageError(cmd, errors.New("give one of: keys, a range (--prefix, --start, --end), or --all"))
	}
	return cmd
}

func deleteKeys(dir string, args []string, asHex hexFlag) error {
	return withStore(dir, winnow.Options{MustExist: true}, func(db *winnow.DB) error {
		var batch winnow.Batch
		var absent []string
		for _, arg := range args {
			key, err := asHex.key(arg)
			if err != nil {
				return err
			}
			if found, err := db.Has(key); err != nil {
				return err
			} else if !found {
				absent = append(absent, quote(key))
			}
			batch.Delete(key)
		}
		if err := db.Write(&batch); err != nil || len(absent) == 0 {
			return err
		}
		return notFound(absent...)
	})
}

func deleteRange(dir string, f rangeFlags, all bool) error {
	r, err := f.keys()
	if err != nil {
		return err
	}
	// An unset shell variable must not widen the range.
	for _, bound := range []*string{f.prefix, f.start} {
		if bound != nil && *bound == "" {
			return errors.New("--prefix or --start is empty, which matches every key; leave it out, or give --all")
		}
	}
	if len(r.Start) == 0 && r.End == nil && !all {
		return errors.New("the range holds every key; give --all to delete them")
	}
	return withStore(dir, winnow.Options{MustExist: true}, func(db *winnow.DB) error { return db.DeleteRange(r) })
}
