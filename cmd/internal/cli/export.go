package cli

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

type exportFlags struct {
	rangeFlags
	keyspace keyspaceFlag
	write    records.WriteOptions
	force    bool
}

func (a *app) exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export DIR [FILE]",
		Short: "Write keys and values as JSON Lines, CSV, TSV or a RocksDB dump",
		Long: `Write one consistent view of a keyspace to FILE or standard output. The default,
JSON Lines, keeps every byte and expiry. The name of FILE can choose the format
and compression, as in data.csv.gz or data.jsonl.zst. To copy all keyspaces, with
their options and operands, use backup.`,
		Example: `  winnow export ./store > all.jsonl
  winnow export ./store users.csv --prefix user:
  winnow export ./store --format ldb | ldb --db=/data/rocks load --hex --create_if_missing`,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := standardStream
			if len(args) > 1 {
				path = args[1]
			}
			f.write.Format = cmp.Or(f.write.Format, records.FormatOf(path))
			f.write.Hex = bool(f.hex)
			return a.export(cmd.Context(), args[0], path, f)
		},
	}
	f.keyspace.add(cmd)
	f.add(cmd)
	addFormatFlag(cmd, &f.write.Format)
	cmd.Flags().BoolVar(&f.write.AllowFormulas, "allow-formulas", false, "do not put ' before cells that begin like a formula")
	addForceFlag(cmd, &f.force)
	return cmd
}

func addForceFlag(cmd *cobra.Command, into *bool) {
	cmd.Flags().BoolVarP(into, "force", "f", false, "replace FILE if it exists")
}

func (a *app) export(ctx context.Context, dir, path string, f exportFlags) error {
	r, err := f.keys()
	if err != nil {
		return err
	}
	var summary records.Summary
	var size int64
	err = a.readingIn(f.keyspace, dir, func(s space) error {
		a.noteOthers(f.keyspace, s.db, "exports")
		size, err = a.produce("Exporting", destination{path: path, store: dir, overwrite: f.force}, compressedFor(path, func(w io.Writer) error {
			summary, err = writeRecords(ctx, s, r, records.NewWriter(w, f.write))
			return err
		}))
		return err
	})
	if err != nil {
		return err
	}
	if path != standardStream {
		a.report("Exported %s to %s as %s (%s).", records.Count(summary.Records, "record"), path, summary.Format, byteSize(size))
	}
	a.reportNotes(summary)
	return nil
}

func writeRecords(ctx context.Context, s space, r winnow.Range, w *records.Writer) (records.Summary, error) {
	if err := walk(ctx, s, r, func(rec records.Record) (bool, error) { return true, w.Write(rec) }); err != nil {
		return records.Summary{}, err
	}
	return w.Finish()
}

// compressedFor wraps write in the compression that a file's name asks for.
func compressedFor(path string, write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) (err error) {
		var z io.WriteCloser
		switch strings.ToLower(filepath.Ext(path)) {
		case ".gz":
			z = gzip.NewWriter(w)
		case ".zst":
			if z, err = zstd.NewWriter(w); err != nil {
				return err
			}
		default:
			return write(w)
		}
		return cmp.Or(write(z), z.Close())
	}
}
