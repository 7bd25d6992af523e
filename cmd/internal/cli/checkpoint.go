package cli

import (
	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
)

func (a *app) checkpointCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "checkpoint DIR NEWDIR",
		Short: "Copy a store to a new directory, sharing its tables",
		Long: `Copy one consistent view of a store to a new directory. On the same file system
the tables are shared by hard links, so it takes little time or space.`,
		Example: `  winnow checkpoint ./store ./before-upgrade`,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := a.reading(args[0], func(db *winnow.DB) error {
				return a.working("Copying", func() error { return db.Checkpoint(cmd.Context(), args[1]) })
			})
			if err == nil {
				a.report("Copied %s to %s.", args[0], args[1])
			}
			return err
		},
	}
}
