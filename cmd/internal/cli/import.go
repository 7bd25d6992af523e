package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
	"github.com/winnow/winnow/cmd/internal/textio"
)

// An importer is one run of the import command.
type importer struct {
	*app
	read              records.ReadOptions
	store             winnow.Options
	keyspace          keyspaceFlag
	ttl               time.Duration
	replace, noQuotes bool
	hex               hexFlag

	summary             records.Summary
	duplicates, expired int64
}

func (a *app) importCommand() *cobra.Command {
	im := importer{app: a, read: records.ReadOptions{MaxKey: winnow.MaxKeySize, MaxValue: winnow.MaxValueSize}}
	cmd := &cobra.Command{
		Use:   "import DIR FILE",
		Short: "Load JSON Lines, CSV, TSV or a RocksDB dump",
		Long: `Load JSON Lines, CSV, TSV or the output of RocksDB's "ldb dump", creating the
store and the keyspace if need be. FILE may be - for standard input, and may be
compressed with gzip or zstd. Format and delimiter are detected. Text is UTF-8,
or else Windows-1252, unless --encoding or a byte-order mark says otherwise.
Cells are stored as typed. Either every record is imported or none is.`,
		Example: `  winnow import ./store export.jsonl.zst
  winnow import ./store people.csv --key id
  winnow import ./store prices.tsv --key sku --value price --replace
  ldb --db=/data/rocks dump --hex | winnow import ./store -`,
	}
	im.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if im.hex {
			im.read.Hex = records.HexOn
		} else if cmd.Flags().Changed("hex") {
			im.read.Hex = records.HexOff
		}
		if im.noQuotes {
			im.read.Quotes = records.QuotesOff
		} else if cmd.Flags().Changed("no-quotes") {
			im.read.Quotes = records.QuotesOn
		}
		im.read.Format = cmp.Or(im.read.Format, records.FormatOf(args[1]))
		return im.run(cmd.Context(), args[0], args[1])
	}
	return cmd
}

func (im *importer) addFlags(cmd *cobra.Command) {
	o := &im.read
	im.keyspace.addForWrites(cmd)
	addFlag(cmd, &o.Key, "key", "COLUMN", "the column or field that holds the key", parseColumn)
	addFlag(cmd, &o.Value, "value", "COLUMN", "the one that holds the value (default with --key: the row, as JSON)", parseColumn)
	addFlag(cmd, &o.Expiry, "expiry", "COLUMN", "the one that holds the time at which the key expires", parseColumn)
	addFlag(cmd, &im.ttl, "ttl", "DURATION", "expire records that have no expiry after this long", parseTTL)
	cmd.Flags().BoolVar(&im.replace, "replace", false, "replace everything in the keyspace, atomically")
	addFormatFlag(cmd, &o.Format)
	addFlag(cmd, &o.Encoding, "encoding", "NAME", "such as utf-8, windows-1251, shift_jis or bytes", textio.ParseEncoding, "utf-8", "utf-16le", "windows-1252", "bytes")
	addFlag(cmd, &o.Delimiter, "delimiter", "CHAR", "what separates cells", parseDelimiter, "tab")
	addFlag(cmd, &o.SkipLines, "skip", "N", "ignore this many lines at the top", parseCount)
	cmd.Flags().BoolVar(&o.NoHeader, "no-header", false, "the first row is data, and columns are named 1, 2, ...")
	cmd.Flags().BoolVar(&im.noQuotes, "no-quotes", false, "quotation marks in cells are ordinary text")
	im.hex.add(cmd)
	addTableFlags(cmd, &im.store)
}

func addFormatFlag(cmd *cobra.Command, into *records.Format) {
	addFlag(cmd, into, "format", "NAME", "jsonl, csv, tsv or ldb", records.ParseFormat, "jsonl", "csv", "tsv", "ldb")
}

func parseColumn(name string) (string, error) {
	if strings.TrimSpace(name) == "" {
		return "", errors.New("name a column")
	}
	return name, nil
}

func parseDelimiter(text string) (byte, error) {
	if text == `\t` || strings.EqualFold(text, "tab") {
		return '\t', nil
	}
	if len(text) != 1 || text[0] >= utf8.RuneSelf || strings.ContainsAny(text, "\"\r\n") {
		return 0, errors.New("use one ASCII character other than a quotation mark, or the word tab")
	}
	return text[0], nil
}

func (im *importer) run(ctx context.Context, dir, path string) error {
	in, err := im.openInput(ctx, path)
	if err != nil {
		return err
	}
	defer in.Close()
	if !isOccupied(dir) { // a store that exists keeps its mode
		im.store.FileMode = in.storeMode()
	}
	load := im.withinOrNew(im.keyspace, func(s space) error { return im.load(ctx, s, in) })
	if err := withStoreOrNew(dir, im.keyed(im.store), load); err != nil {
		return err
	}
	im.report("Imported %s from %s as %s, with %s.", records.Count(im.summary.Records, "record"), in.name,
		im.summary.Format, records.Count(im.duplicates, "duplicate key"))
	if im.summary.Records == 0 {
		im.warnEmpty("no key was added")
	}
	if im.duplicates > 0 {
		im.summary.Notes = append(im.summary.Notes, "the last record for each key was kept")
	}
	if im.expired > 0 {
		im.summary.Notes = append(im.summary.Notes, records.Count(im.expired, "record")+" had already expired")
	}
	im.reportNotes(im.summary)
	return nil
}

// warnEmpty points to the usual cause of empty input: a failure earlier in a pipe.
func (a *app) warnEmpty(result string) {
	a.report("Warning: the input was empty, so %s. If it came from another command, check that one for errors.", result)
}

func (a *app) reportNotes(s records.Summary) {
	for _, note := range s.Notes {
		a.report("Note: %s.", note)
	}
}

func (im *importer) load(ctx context.Context, s space, in *input) error {
	var opts []winnow.LoadOption
	if im.replace {
		opts = append(opts, winnow.ReplaceAll())
		im.noteOthers(im.keyspace, s.db, "replaces")
	}
	loader := s.NewLoader(opts...)
	defer loader.Close()
	err := im.consume("Reading", in, func(r io.Reader) (err error) {
		im.summary, err = records.Read(ctx, r, im.read, im.putter(loader))
		return err
	})
	if err == nil && im.replace && im.summary.Records == 0 {
		err = errors.New("there are no records, as after a failed export; to empty a store, use delete --all")
	}
	if err != nil {
		return fmt.Errorf("nothing was imported: %s: %w", in.name, err)
	}
	if err := im.working("Writing tables", func() error { return loader.Commit(ctx) }); errors.Is(err, context.Canceled) {
		return fmt.Errorf("nothing was imported: %w", err)
	} else if err != nil {
		return err
	}
	im.duplicates = loader.Duplicates()
	return nil
}

func (im *importer) putter(loader *winnow.Loader) func(records.Record) error {
	now := time.Now()
	var otherwise []winnow.PutOption
	if im.ttl > 0 {
		otherwise = append(otherwise, winnow.WithExpiry(now.Add(im.ttl)))
	}
	return func(rec records.Record) error {
		if rec.Expiry.IsZero() {
			return loader.Put(rec.Key, rec.Value, otherwise...)
		}
		if !rec.Expiry.After(now) {
			im.expired++
		}
		return loader.Put(rec.Key, rec.Value, winnow.WithExpiry(rec.Expiry))
	}
}
