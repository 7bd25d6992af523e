package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
)

// placeCommand returns a command whose one argument is a place.
func (a *app) placeCommand(cmd *cobra.Command, label string, work func(context.Context, backup.Bucket) error, report func(place string)) *cobra.Command {
	var f placeFlags
	f.add(cmd)
	cmd.Long += "\n\n" + placeHelp
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := a.atPlace(label, args[0], f, func(b backup.Bucket) error { return work(cmd.Context(), b) })
		if errors.Is(err, winnow.ErrCorrupt) {
			return withHint(err, "Delete what is damaged, and back up again. Once the backups that needed it are pruned, the place is whole.")
		} else if err == nil {
			report(args[0])
		}
		return err
	}
	return cmd
}

// listBackups counts a place that has none as an error, since its name is likely to be wrong.
func listBackups(ctx context.Context, b backup.Bucket) ([]backup.Info, error) {
	infos, err := backup.List(ctx, b)
	if err == nil && len(infos) == 0 {
		err = fmt.Errorf("%w in %s", backup.ErrNoBackup, b)
	}
	return infos, err
}

func (a *app) backupsCommand() *cobra.Command {
	var infos []backup.Info
	return a.placeCommand(&cobra.Command{
		Use:   "backups PLACE",
		Short: "List the backups in a directory or S3",
		Long: `List the backups in a place, oldest first. Each can be restored to its time, or
to any second from then until the time in the next column.`,
		Example: `  winnow backups s3://backups/store`,
	}, "Listing", func(ctx context.Context, b backup.Bucket) (err error) {
		infos, err = listBackups(ctx, b)
		return err
	}, func(string) {
		table := a.stdout.table()
		fmt.Fprint(table, "backup\thistory\ttime\tuntil\tsize\tnew\t\n")
		for _, info := range infos {
			fmt.Fprintf(table, "%d\t%d\t%s\t%s\t%s\t%s\t\n", info.Number, info.History, spellTime(info.Time), spellTime(info.Until), byteSize(info.Bytes), byteSize(info.Added))
		}
		_ = table.Flush()
	})
}

func (a *app) verifyCommand() *cobra.Command {
	return a.placeCommand(&cobra.Command{
		Use:     "verify PLACE",
		Short:   "Read all the backups in a directory or S3, and verify them",
		Long:    `Read all that the backups in a place need, and verify it. Nothing is written.`,
		Example: `  winnow verify s3://backups/store`,
	}, "Verifying", backup.Verify, func(place string) { a.report("No damage in %s.", place) })
}

func (a *app) pruneCommand() *cobra.Command {
	var before time.Time
	var last int
	var freed int64
	cmd := a.placeCommand(&cobra.Command{
		Use:   "prune PLACE",
		Short: "Remove old backups from a directory or S3",
		Long: `Remove all that is not needed for what --keep and --keep-last ask to keep. The
latest backup always stays. Backups and restores may run meanwhile.`,
		Example: `  winnow prune s3://backups/store --keep 7d
  winnow prune /mnt/backups/ --keep-last 3`,
	}, "Pruning", func(ctx context.Context, b backup.Bucket) (err error) {
		freed, err = prune(ctx, b, before, last)
		return err
	}, func(place string) { a.report("Freed %s in %s.", byteSize(freed), place) })
	addFlag(cmd, &before, "keep", "TIME", "keep the means to restore to any time since this: 7d, or 2030-01-31T12:00:00Z", parsePast)
	addFlag(cmd, &last, "keep-last", "N", "keep the newest N backups", func(text string) (int, error) {
		if n, err := parseCount(text); err == nil && n > 0 {
			return n, nil
		}
		return 0, errors.New("use a whole number, 1 or more")
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if before.IsZero() && last == 0 {
			return usageError(cmd, errors.New("give --keep or --keep-last, or both"))
		}
		return nil
	}
	return cmd
}

// prune keeps what either limit asks for. A zero one is not given.
func prune(ctx context.Context, b backup.Bucket, before time.Time, last int) (freed int64, err error) {
	if last > 0 {
		infos, err := listBackups(ctx, b)
		if err != nil {
			return 0, err
		}
		// Prune goes from the newest to the first that is this old, whatever the clock did between them.
		oldest := max(len(infos)-last, 0)
		limit := infos[oldest].Time
		for _, info := range infos[oldest+1:] {
			if !info.Time.After(limit) {
				limit = info.Time.Add(-1)
			}
		}
		if before.IsZero() || limit.Before(before) {
			before = limit
		}
	}
	return backup.Prune(ctx, b, before)
}
