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

func (a *app) backupCommands() []*cobra.Command {
	return []*cobra.Command{a.backupCommand(), a.restoreCommand(), a.backupsCommand(), a.verifyCommand(), a.pruneCommand(), a.watchCommand()}
}

func (a *app) backupCommand() *cobra.Command {
	var force, follow bool
	var f placeFlags
	cmd := &cobra.Command{
		Use:   "backup DIR FILE|PLACE",
		Short: "Back up a store to one file, a directory or S3",
		Long: `Back up one consistent view of a store. It appears only once it is complete and
on disk. A FILE gets the whole store, and is standard output if it is -. A PLACE
keeps every backup, and gets only the files that the last one lacks.

With --follow it goes on to add the changes every second, until interrupted, so
that restore --at can go to any second. It waits out an outage of the place.

` + placeHelp,
		Example: `  winnow backup ./store monday.backup
  winnow backup ./store - | ssh spare winnow restore ./store -
  winnow backup ./store /mnt/backups/
  winnow backup ./store s3://backups/store --follow`,
	}
	addForceFlag(cmd, &force)
	cmd.Flags().BoolVar(&follow, "follow", false, "keep PLACE up to date until interrupted")
	f.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, to := args[0], args[1]
		if !isPlace(to) {
			if err := refuseFlags(cmd, to); err != nil {
				return err
			}
			return a.backUpToFile(cmd.Context(), destination{path: to, store: dir, overwrite: force, binary: true})
		}
		run := a.backUp
		if follow {
			run = a.follow
		}
		return a.reading(dir, func(db *winnow.DB) error { return run(cmd.Context(), db, dir, to, f) })
	}
	return cmd
}

func (a *app) backUp(ctx context.Context, db *winnow.DB, dir, place string, f placeFlags) error {
	var info backup.Info
	err := a.atPlace("Backing up", place, f, func(b backup.Bucket) (err error) {
		info, err = backup.Create(ctx, db, b)
		return err
	})
	if err == nil {
		a.report("Backed up %s to %s as backup %d (%s, of which %s is new).", dir, place, info.Number, byteSize(info.Bytes), byteSize(info.Added))
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	var o backup.RestoreOptions
	var f placeFlags
	cmd := &cobra.Command{
		Use:   "restore NEWDIR FILE|PLACE",
		Short: "Make a new store from a backup",
		Long: `Make a new store from a backup, which is standard input if FILE is -. From a
PLACE it gets the latest state, or with --at the last one up to that time. The
store appears only if the whole backup is sound.

` + placeHelp,
		Example: `  winnow restore ./store monday.backup
  winnow restore ./store s3://backups/store
  winnow restore ./store /mnt/backups/ --at 2030-01-31T12:00:00Z`,
	}
	addFlag(cmd, &o.At, "at", "TIME", "a time such as 2030-01-31T12:00:00Z, or how long ago, such as 10m or 2d", parsePast)
	f.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, from := args[0], args[1]
		if isRemote(dir) || holdsBackups(dir) {
			return usageError(cmd, fmt.Errorf("%s is a place for backups; the new store comes first", dir))
		}
		if !isPlace(from) {
			if err := refuseFlags(cmd, from); err != nil {
				return err
			}
			return a.restoreFromFile(cmd.Context(), dir, from)
		}
		var reached time.Time
		o.EncryptionKey = a.key
		err := a.atPlace("Restoring", from, f, func(b backup.Bucket) error {
			reached = lastStateTime(cmd.Context(), b, o.At)
			return backup.Restore(cmd.Context(), dir, b, &o)
		})
		switch {
		case errors.Is(err, winnow.ErrCorrupt):
			return withHint(err, "Nothing was restored. Run 'winnow verify PLACE' to see what is damaged, and give --at for an earlier time.")
		case err == nil && o.At.IsZero():
			a.report("Restored %s from %s.", dir, from)
		case err == nil:
			a.report("Restored %s from %s, to its last state there up to %s.", dir, from, spellTime(o.At))
			if !reached.IsZero() && o.At.Sub(reached) > time.Second {
				a.report("Note: that state is from %s. The place has no write between the two times.", spellTime(reached))
			}
		}
		return err
	}
	return cmd
}

// lastStateTime returns how far the backup that a restore to some time would use goes on, or zero if
// that is not known. Damage elsewhere in the place must not stop the restore.
func lastStateTime(ctx context.Context, b backup.Bucket, at time.Time) (until time.Time) {
	if at.IsZero() {
		return until
	}
	infos, _ := backup.List(ctx, b)
	for _, info := range infos {
		if !info.Time.After(at) {
			until = info.Until
		}
	}
	return until
}

// refuseFlags refuses, for a file, the flags that only a place takes.
func refuseFlags(cmd *cobra.Command, file string) error {
	for _, name := range []string{"at", "follow", "machine-role"} {
		if cmd.Flags().Changed(name) {
			return usageError(cmd, fmt.Errorf("--%s needs a PLACE, and %s names a file; end a directory's name with a slash", name, file))
		}
	}
	return nil
}

// parsePast reads a time with its zone, or how long ago it was.
func parsePast(text string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil && !t.IsZero() {
		return t, nil
	}
	ago, err := parseTTL(text)
	if err != nil {
		return time.Time{}, errors.New("use a time with its zone, such as 2030-01-31T12:00:00Z, or how long ago, such as 10m or 2d")
	}
	return time.Now().Add(-ago), nil
}

// spellTime rounds up, so that --at with a time from a listing reaches what is listed.
func spellTime(t time.Time) string {
	return t.Add(time.Millisecond - 1).UTC().Format("2006-01-02T15:04:05.000Z")
}
