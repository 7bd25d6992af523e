package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/pipe"
)

func (a *app) backupCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "backup DIR FILE",
		Short: "Write a store to one checksummed file",
		Long: `Write one consistent view of a store to a checksummed file, or to standard
output if FILE is -. The file appears only once it is complete and on disk.`,
		Example: `  winnow backup ./store monday.backup
  winnow backup ./store - | ssh spare winnow restore ./store -`,
	}
	addForceFlag(cmd, &force)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, path := args[0], args[1]
		to := destination{path: path, store: dir, overwrite: force, binary: true}
		return reading(dir, func(db *winnow.DB) error {
			size, err := a.produce("Backing up", to, func(w io.Writer) error { return db.Backup(cmd.Context(), w) })
			if pipe.Closed(err) { // an error here, unlike in other commands: a cut backup is useless
				return errors.New("the backup is incomplete: its reader closed the pipe")
			}
			if err == nil && path != standardStream {
				a.report("Backed up %s to %s (%s).", dir, path, byteSize(size))
			}
			return err
		})
	}
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore NEWDIR FILE",
		Short: "Make a new store from a backup",
		Long: `Make a new store from a backup, which is standard input if FILE is -. The store
appears only if the whole backup is sound.`,
		Example: `  winnow restore ./store monday.backup`,
		RunE: func(cmd *cobra.Command, args []string) error {
			in, err := a.openInput(cmd.Context(), args[1])
			if err != nil {
				return err
			}
			defer in.Close()
			err = a.consume("Restoring", in, func(r io.Reader) error { return winnow.Restore(cmd.Context(), args[0], in.through(r)) })
			if errors.Is(err, winnow.ErrCorrupt) {
				return withHint(err, "Nothing was restored. Use another copy of the backup; for an export, use import.")
			}
			if err == nil {
				a.report("Restored %s from %s.", args[0], in.name)
			}
			return err
		},
	}
}

func (a *app) checkpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint DIR NEWDIR",
		Short: "Copy a store to a new directory, sharing its tables",
		Long: `Copy one consistent view of a store to a new directory. On the same file system
the tables are shared by hard links, so it takes little time or space.`,
		Example: `  winnow checkpoint ./store ./before-upgrade`,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := reading(args[0], func(db *winnow.DB) error {
				return a.working("Copying", func() error { return db.Checkpoint(cmd.Context(), args[1]) })
			})
			if err == nil {
				a.report("Copied %s to %s.", args[0], args[1])
			}
			return err
		},
	}
}
