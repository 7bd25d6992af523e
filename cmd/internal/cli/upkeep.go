package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
	"github.com/winnow/winnow/internal/base"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check DIR|FILE",
		Short: "Read a whole store or backup file, and verify it",
		Long: `Read the whole store and verify every checksum, the order of the keys, and that
each key passes its table's filter. Damage is reported by file and offset.

A FILE is one that backup wrote, or standard input if it is -.`,
		Example: `  winnow check ./store
  winnow check monday.backup`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if info, err := os.Stat(args[0]); err == nil && !info.IsDir() || args[0] == standardStream {
				return a.checkBackupFile(cmd.Context(), args[0])
			}
			return a.reading(args[0], func(db *winnow.DB) error {
				size := byteSize(db.Stats().DiskBytes)
				err := a.working("Checking "+size, func() error { return db.Check(cmd.Context()) })
				if err == nil {
					a.report("No damage in %s (%s, %s).", args[0], records.Count(len(db.Tables()), "table"), size)
				}
				return err
			})
		},
	}
}

func (a *app) repairCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "repair DIR NEWDIR",
		Short: "Salvage a damaged store into a new directory",
		Long: `Salvage what is whole in a damaged store into a new directory, and list the
ranges of keys that may have suffered. DIR is left as it is, and nothing may be
writing to it.`,
		Example: `  winnow repair ./store ./salvaged`,
		RunE:    func(cmd *cobra.Command, args []string) error { return a.repair(cmd.Context(), args[0], args[1]) },
	}
}

func (a *app) repair(ctx context.Context, src, dst string) error {
	if _, err := os.Stat(src); errors.Is(err, fs.ErrNotExist) {
		return noStore(src)
	}
	var report winnow.RepairReport
	err := a.working("Salvaging", func() (err error) {
		report, err = winnow.RepairWith(ctx, src, dst, &winnow.Options{EncryptionKey: a.key})
		return err
	})
	if err != nil {
		return err
	}
	saved := fmt.Sprintf("Saved %s to %s", records.Count(report.Keys, "key"), dst)
	if len(report.Losses) == 0 {
		a.report("%s. Nothing was lost.", saved)
		return nil
	}
	hasOthers := true // the cautious wording, should the new store not open
	_ = a.reading(dst, func(db *winnow.DB) error {
		hasOthers = len(db.Stats().Keyspaces) > 1
		return nil
	})
	a.report("%s. Keys in these ranges may be missing, out of date, or back after deletion:", saved)
	for _, loss := range report.Losses {
		a.report("  %s: %s", describeLoss(loss, hasOthers), cause(loss.Cause))
	}
	return nil
}

// describeLoss says where a loss is. It speaks of the default keyspace only in a store that has others.
func describeLoss(loss winnow.Loss, hasOthers bool) string {
	keys := describeRange(loss.Range)
	switch unbounded := len(loss.Range.Start) == 0 && loss.Range.End == nil; {
	case loss.Keyspace == "" && !hasOthers:
		return keys
	case loss.Keyspace == "" && unbounded:
		return keys + " of any keyspace"
	}
	return "in " + describeKeyspace(loss.Keyspace) + ", " + keys
}

func describeRange(r winnow.Range) string {
	switch {
	case r.End != nil:
		return fmt.Sprintf("from %s to before %s", quote(r.Start), quote(r.End))
	case len(r.Start) > 0:
		return fmt.Sprintf("from %s on", quote(r.Start))
	}
	return "any key"
}

func (a *app) compactCommand() *cobra.Command {
	var f rangeFlags
	var keyspace keyspaceFlag
	opts := winnow.Options{MustExist: true}
	cmd := &cobra.Command{
		Use:   "compact DIR",
		Short: "Merge the tables, and rebuild their filters",
		Long: `Merge the tables into the last level, which frees the space of deleted and
expired keys. It covers every keyspace, unless one is named. A store does not
remember its options, so give the compression and filter flags that the
application uses, or the defaults apply. A keyspace's own options win over them.`,
		Example: `  winnow compact ./store
  winnow compact ./store --prefix log: --compression zstd --filter-bits 16`,
	}
	keyspace.define(cmd, "only this keyspace; '' is the default one", parseName)
	f.add(cmd)
	addTableFlags(cmd, &opts)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := f.keys()
		if err != nil {
			return err
		}
		var before, after int64
		err = withStore(args[0], a.keyed(opts), keyspace.within(func(s space) error {
			before = s.db.Stats().DiskBytes
			defer func() { after = s.db.Stats().DiskBytes }()
			return a.working("Compacting "+byteSize(before), func() error {
				if err := s.Compact(cmd.Context(), r); err != nil || keyspace.given {
					return err
				}
				return compactNamed(cmd.Context(), s.db, r)
			})
		}))
		if errors.Is(err, context.Canceled) {
			return withHint(err, "The store is whole; run the command again to finish.")
		} else if err == nil {
			a.report("Compacted %s from %s to %s.", args[0], byteSize(before), byteSize(after))
		}
		return err
	}
	return cmd
}

// compactNamed compacts r in every keyspace but the default one. It follows a compaction, which has
// flushed the memtables, so a keyspace without tables is empty.
func compactNamed(ctx context.Context, db *winnow.DB, r winnow.Range) error {
	for _, k := range db.Stats().Keyspaces[1:] {
		if k.Tables == 0 {
			continue
		}
		ks, err := db.Keyspace(k.Name, nil)
		if err == nil {
			err = ks.Compact(ctx, r)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", describeKeyspace(k.Name), err)
		}
	}
	return nil
}

func (a *app) upgradeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "upgrade DIR",
		Short: "Raise the store to the newest format",
		Long: `Raise the store to the newest format. That rewrites no table, and cannot be
undone: older releases then refuse the store. A checkpoint or backup that was
made before keeps the old format.`,
		Example: `  winnow checkpoint ./store ./before && winnow upgrade ./store`,
		RunE:    func(_ *cobra.Command, args []string) error { return a.upgrade(args[0]) },
	}
}

func (a *app) upgrade(dir string) error {
	var before int
	err := a.reading(dir, func(db *winnow.DB) error {
		before = db.Stats().Format
		return nil
	})
	if err != nil {
		return err
	}
	if before == base.FormatVersion {
		a.report("%s has format %d already.", dir, before)
		return nil
	}
	err = withStore(dir, a.keyed(winnow.Options{MustExist: true, Format: base.FormatVersion}), func(*winnow.DB) error { return nil })
	if err == nil {
		a.report("Raised %s from format %d to %d.", dir, before, base.FormatVersion)
	}
	return err
}
