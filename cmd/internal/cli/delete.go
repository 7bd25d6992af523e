package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
)

type deleteFlags struct {
	rangeFlags
	keyspace    keyspaceFlag
	all, dryRun bool
}

func (a *app) deleteCommand() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete DIR [KEY...]",
		Short: "Delete keys, or a range of keys",
		Long: `Delete keys, or a range of keys, in one atomic write. If a named key is not
there, the others are deleted and the exit status is 1. For a range it says
about how much that held.`,
		Example: `  winnow delete ./store user:1 user:2
  winnow delete ./store --prefix session: --dry-run
  winnow delete ./store --start log:2023 --end log:2024`,
	}
	f.add(cmd)
	f.keyspace.addForWrites(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "delete every key of the keyspace")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only say how much would be deleted")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, keys := args[0], args[1:]
		switch named, ranged := len(keys) > 0, f.given(); {
		case named && !ranged && !f.all:
			return a.deleteKeys(dir, keys, f)
		case !named && ranged != f.all:
			return a.deleteRange(cmd.Context(), dir, f)
		}
		return usageError(cmd, errors.New("give one of: keys, a range (--prefix, --start, --end), or --all"))
	}
	return cmd
}

// open runs use on the keyspace. A dry run only reads, so it works beside the application.
func (f deleteFlags) open(a *app, dir string, use func(space) error) error {
	if f.dryRun {
		return a.readingIn(f.keyspace, dir, use)
	}
	return a.changingIn(f.keyspace, dir, use)
}

func (a *app) deleteKeys(dir string, args []string, f deleteFlags) error {
	return f.open(a, dir, func(s space) error {
		var batch winnow.Batch
		var absent []string
		present := make(map[string]bool)
		for _, arg := range args {
			key, err := f.hex.key(arg)
			if err != nil {
				return err
			}
			switch found, err := s.Has(key); {
			case err != nil:
				return err
			case found:
				present[string(key)] = true
			default:
				absent = append(absent, quote(key))
			}
			batch.In(s.Keyspace).Delete(key)
		}
		if f.dryRun {
			a.report("Would delete %s.", records.Count(len(present), "key"))
		} else if err := s.db.Write(&batch); err != nil {
			return err
		}
		if len(absent) > 0 {
			return notFound(absent...)
		}
		return nil
	})
}

func (a *app) deleteRange(ctx context.Context, dir string, f deleteFlags) error {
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
	if len(r.Start) == 0 && r.End == nil && !f.all {
		return errors.New("the range holds every key; give --all to delete them")
	}
	var held string
	err = f.open(a, dir, func(s space) (err error) {
		if f.all {
			a.noteOthers(f.keyspace, s.db, "empties")
		}
		if held, err = describeRemoval(ctx, s, r); err != nil || f.dryRun {
			return err
		}
		return s.DeleteRange(r)
	})
	switch {
	case err != nil:
	case f.dryRun:
		a.report("Would delete %s.", held)
	default:
		a.report("Deleted %s.", held)
	}
	return err
}
