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
	var keyspace keyspaceFlag
	var ttl, asInt bool
	cmd := &cobra.Command{
		Use:   "get DIR KEY",
		Short: "Print a key's value",
		Long: `Print a key's value. A pipe or file gets its exact bytes, with no line end
added. On a terminal, control bytes are escaped.`,
		Example: `  winnow get ./store user:1
  winnow get ./store photo:1 > photo.jpg
  winnow get ./store --hex 00ff`,
	}
	keyspace.add(cmd)
	asHex.add(cmd)
	addIntFlag(cmd, &asInt)
	cmd.Flags().BoolVar(&ttl, "ttl", false, "print the time until the key expires instead")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		key, err := asHex.key(args[1])
		if err != nil {
			return err
		}
		return a.readingIn(keyspace, args[0], func(s space) error {
			value, expiry, err := s.GetWithExpiry(key)
			switch {
			case errors.Is(err, winnow.ErrNotFound):
				return notFound(quote(key))
			case err != nil:
				return err
			case ttl:
				a.stdout.printf("%s\n", timeLeft(expiry))
			case asInt:
				n, err := decodeInt(key, value)
				if err != nil {
					return err
				}
				a.stdout.printf("%d\n", n)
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

// writeFlags are those of put and merge.
type writeFlags struct {
	keyspace keyspaceFlag
	hex      hexFlag
	ttl      time.Duration
	expiry   time.Time
	keepTTL  bool
}

func (f *writeFlags) add(cmd *cobra.Command) {
	f.keyspace.addForWrites(cmd)
	f.hex.add(cmd)
	addFlag(cmd, &f.ttl, "ttl", "DURATION", "expire after this long, such as 90s, 12h or 7d", parseTTL)
	addFlag(cmd, &f.expiry, "expiry", "TIME", "expire at this time, such as 2030-01-31T12:00:00Z", parseFutureTime)
}

func (f writeFlags) options() []winnow.PutOption {
	switch {
	case f.ttl > 0:
		return []winnow.PutOption{winnow.WithTTL(f.ttl)}
	case !f.expiry.IsZero():
		return []winnow.PutOption{winnow.WithExpiry(f.expiry)}
	case f.keepTTL:
		return []winnow.PutOption{winnow.KeepTTL()}
	}
	return nil
}

func (a *app) putCommand() *cobra.Command {
	var f writeFlags
	var asInt bool
	cmd := &cobra.Command{
		Use:   "put DIR KEY [VALUE]",
		Short: "Set a key's value",
		Long: `Set a key's value, creating the store and the keyspace if need be. Without
VALUE, the value is the exact bytes of standard input. The write is on disk when
the command ends.`,
		Example: `  winnow put ./store user:1 Ada
  winnow put ./store session:9 active --ttl 30m
  winnow put ./store photo:1 < photo.jpg`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.put(cmd.Context(), args, f, asInt) },
	}
	f.add(cmd)
	addIntFlag(cmd, &asInt)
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

func (a *app) put(ctx context.Context, args []string, f writeFlags, asInt bool) error {
	key, err := f.hex.key(args[1])
	if err != nil {
		return err
	}
	value, err := a.valueFrom(ctx, args[2:], f.hex && !hexFlag(asInt))
	if err == nil && asInt {
		value, err = encodeInt(value)
	}
	if err != nil {
		return err
	}
	return withStore(args[0], a.keyed(winnow.Options{}), a.withinOrNew(f.keyspace, func(s space) error {
		err := s.Put(key, value, f.options()...)
		if err == nil && len(value) != intSize && s.sums() {
			a.report("Warning: %s sums counters, and cannot add to this value. To set a counter, use --int.", describeKeyspace(s.Name()))
		}
		return err
	}))
}

// valueFrom returns the value in args or, if there is none, on standard input.
func (a *app) valueFrom(ctx context.Context, args []string, asHex hexFlag) ([]byte, error) {
	if len(args) > 0 {
		return asHex.decode(args[0])
	}
	return a.readValue(ctx, asHex)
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
