package cli

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/winnow/winnow"
)

const day = 24 * time.Hour

// parsed is a flag that is checked as the command line is read, before any work.
type parsed[T any] struct {
	into  *T
	kind  string
	parse func(string) (T, error)
}

func (p parsed[T]) String() string { return "" }
func (p parsed[T]) Type() string   { return p.kind }
func (p parsed[T]) Set(text string) (err error) {
	*p.into, err = p.parse(text)
	return err
}

// addFlag adds a flag whose value a shell completes from choices.
func addFlag[T any](cmd *cobra.Command, into *T, name, kind, usage string, parse func(string) (T, error), choices ...string) {
	cmd.Flags().Var(parsed[T]{into, kind, parse}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag exists, and is new
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, errors.New("use a whole number, 0 or more")
	}
	return n, nil
}

// parseTTL reads a duration as Go spells it, after a number of days if wanted.
func parseTTL(text string) (time.Duration, error) {
	days, rest, ok := strings.Cut(text, "d")
	if !ok {
		days, rest = "0", text
	} else if rest == "" {
		rest = "0s"
	}
	n, badDays := strconv.ParseUint(days, 10, 16)
	ttl, badRest := time.ParseDuration(rest)
	whole := time.Duration(n) * day
	if badDays != nil || badRest != nil || ttl < 0 || ttl > math.MaxInt64-whole || whole+ttl == 0 {
		return 0, errors.New("use a duration above zero, such as 90s, 1h30m or 7d")
	}
	return whole + ttl, nil
}

// hexFlag says whether keys and values on the command line and in the output
// are hexadecimal.
type hexFlag bool

func (h *hexFlag) add(cmd *cobra.Command) {
	cmd.Flags().BoolVarP((*bool)(h), "hex", "x", false, "keys and values are hexadecimal")
}

// decoder returns the bytes that r spells. Hexadecimal may start with 0x, and
// may have white space anywhere.
func (h hexFlag) decoder(r io.Reader) io.Reader {
	if !h {
		return r
	}
	digits := bufio.NewReader(transform.NewReader(r, runes.Remove(runes.Predicate(unicode.IsSpace))))
	if prefix, _ := digits.Peek(len("0x")); string(prefix) == "0x" { // the next Read repeats any error
		_, _ = digits.Discard(len(prefix))
	}
	return hex.NewDecoder(digits)
}

func (h hexFlag) decode(arg string) ([]byte, error) {
	b, err := io.ReadAll(h.decoder(strings.NewReader(arg)))
	if err != nil {
		return nil, notHex(quote([]byte(arg)))
	}
	return b, nil
}

func notHex(what string) error {
	return fmt.Errorf("%s is not hexadecimal; with --hex, give two digits for each byte", what)
}

func (h hexFlag) key(arg string) ([]byte, error) {
	key, err := h.decode(arg)
	if len(key) > winnow.MaxKeySize {
		return nil, fmt.Errorf("the key is longer than the store's limit of %d bytes", winnow.MaxKeySize)
	}
	return key, err
}

// rangeFlags select keys. Given together they intersect.
type rangeFlags struct {
	hex                hexFlag
	prefix, start, end *string // nil unless given
}

func (f *rangeFlags) add(cmd *cobra.Command) {
	given := func(text string) (*string, error) { return &text, nil }
	addFlag(cmd, &f.prefix, "prefix", "KEY", "only keys that begin with this", given)
	addFlag(cmd, &f.start, "start", "KEY", "only keys from this one on", given)
	addFlag(cmd, &f.end, "end", "KEY", "only keys before this one", given)
	f.hex.add(cmd)
}

func (f *rangeFlags) given() bool { return f.prefix != nil || f.start != nil || f.end != nil }

func (f *rangeFlags) keys() (r winnow.Range, err error) {
	var bounds [3][]byte
	for i, text := range []*string{f.prefix, f.start, f.end} {
		if text == nil {
			continue
		}
		if bounds[i], err = f.hex.key(*text); err != nil {
			return r, err
		}
	}
	prefix, start, end := bounds[0], bounds[1], bounds[2]
	if f.end != nil && bytes.Compare(start, end) > 0 {
		return r, errors.New("--start is after --end; it is the lower key, in either direction")
	}
	r = winnow.Prefix(prefix)
	if bytes.Compare(start, r.Start) > 0 {
		r.Start = start
	}
	if f.end != nil && (r.End == nil || bytes.Compare(end, r.End) < 0) {
		r.End = append([]byte{}, end...) // not nil, which would mean no bound
	}
	return r, nil
}

// addTableFlags adds the options that a store does not remember, and that
// apply to the tables which this process writes.
func addTableFlags(cmd *cobra.Command, o *winnow.Options) {
	addFlag(cmd, &o.Compression, "compression", "NAME", "none, s2 or zstd (default s2)", parseCompression, "none", "s2", "zstd")
	addFlag(cmd, &o.Filter.BitsPerKey, "filter-bits", "N", "bits of filter for each key, on average (default 10)", parseBits)
	addFlag(cmd, &o.Filter.WastedReadsPerMiss, "filter-wasted-reads", "N", "instead of the bits: blocks that an absent key may cost", parseWastedReads)
	addFlag(cmd, &o.Filter.Prefix, "filter-prefix", "RULE", "the prefixes to filter, in place of automatic ones: a length (8), or a count and a separator (2:)", parsePrefixRule)
	cmd.Flags().BoolVar(&o.Filter.Dense, "filter-dense", false, "a static filter in the last level, which wastes fewer reads; needs format 2")
	cmd.Flags().BoolVar(&o.Filter.Keyed, "filter-keyed", false, "hash under the store's secret, for keys that outsiders choose")
	cmd.Flags().BoolVar(&o.Filter.Uniform, "filter-uniform", false, "the same bits at every level")
	cmd.Flags().BoolVar(&o.Filter.Disabled, "no-filter", false, "write no filters")
	cmd.MarkFlagsMutuallyExclusive("filter-bits", "filter-wasted-reads")
}

func parseCompression(name string) (winnow.Compression, error) {
	switch strings.ToLower(name) {
	case "none":
		return winnow.NoCompression, nil
	case "s2":
		return winnow.S2, nil
	case "zstd":
		return winnow.Zstd, nil
	}
	return winnow.DefaultCompression, errors.New("use none, s2 or zstd")
}

var (
	parseBits        = numberWithin(1, 40, "use a number from 1 to 40, or --no-filter")
	parseWastedReads = numberWithin(1e-6, 1, "use a number from 0.000001 to 1")
)

// numberWithin returns a parser that refuses anything else with hint.
func numberWithin(least, most float64, hint string) func(string) (float64, error) {
	return func(text string) (float64, error) {
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(x) || x < least || x > most {
			return 0, errors.New(hint)
		}
		return x, nil
	}
}

func parsePrefixRule(text string) (rule winnow.PrefixRule, err error) {
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return winnow.FixedPrefix(n), nil
	}
	if last := len(text) - 1; last > 0 && (text[last] < '0' || text[last] > '9') {
		if n, err := strconv.Atoi(text[:last]); err == nil && n > 0 {
			return winnow.DelimitedPrefix(text[last], n), nil
		}
	}
	return rule, errors.New("use a length such as 8, or a count and a separator such as 2: for keys up to their second colon")
}
