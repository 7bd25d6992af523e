package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/textio"
)

// keyspaceListing is a row of the keyspaces command. Unlike the figures of stats, its estimates
// include what is still in the logs.
type keyspaceListing struct {
	Name     string `json:"name"`
	Operator string `json:"operator"`
	Keys     int64  `json:"estimated_keys"`
	Bytes    int64  `json:"estimated_bytes"`
}

func (a *app) keyspacesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "keyspaces DIR",
		Short: "List the keyspaces, with their sizes and merge operators",
		Long: `List the keyspaces, the default one first. The sizes are estimates, in which old
versions, deleted keys and operands count until they are compacted. A name is
spelt as --keyspace takes it: what is not text is escaped, as in \x00.`,
		Example: `  winnow keyspaces ./store
  winnow keyspaces ./store --json | jq -r '.[1:][].name'`,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON array")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return a.reading(args[0], func(db *winnow.DB) error {
			list, err := listKeyspaces(db)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(a.stdout, list)
			}
			table := a.stdout.table()
			fmt.Fprintln(table, "Keys\tSize\tOperator\t  Keyspace")
			for _, k := range list {
				fmt.Fprintf(table, "%d\t%s\t%s\t  %s\n", k.Keys, byteSize(k.Bytes), cmp.Or(k.Operator, "-"), cmp.Or(k.Name, defaultLabel))
			}
			return table.Flush()
		})
	}
	return cmd
}

// defaultLabel stands for the default keyspace's empty name in a table.
const defaultLabel = "(default)"

func listKeyspaces(db *winnow.DB) (list []keyspaceListing, err error) {
	for _, k := range db.Stats().Keyspaces {
		ks, err := db.Keyspace(k.Name, nil)
		if err != nil {
			return nil, err
		}
		size, err := ks.Estimate(winnow.Range{})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", describeKeyspace(k.Name), err)
		}
		list = append(list, keyspaceListing{textio.Escape(k.Name), textio.Escape(k.Operator), size.Keys, size.Bytes})
	}
	return list, nil
}

func (a *app) createCommand() *cobra.Command {
	var o winnow.Options
	cmd := &cobra.Command{
		Use:   "create DIR [NAME]",
		Short: "Create a keyspace, or give one options or a merge operator",
		Long: `Create a keyspace, and the store if need be. The store records the options. If
the keyspace exists, any flag replaces its compression and filter with those
that are given, or with the store's. An operator, once given, stays for good.

Without NAME, --merge gives the default keyspace its operator, and --feed-bytes
sets how much history the store keeps for watch and backup --follow. Commands
keep that setting. An application that opens the store replaces it with its own.`,
		Example: `  winnow create ./store events --compression zstd
  winnow create ./store hits --merge sum
  winnow create ./store --merge concat
  winnow create ./store --feed-bytes 256MiB`,
	}
	addFlag(cmd, &o.Merge, "merge", "OPERATOR", "sum for 64-bit counters, or concat", parseOperator, "sum", "concat")
	addFlag(cmd, &o.FeedBytes, "feed-bytes", "SIZE", "history to keep for the change feed, such as 256MiB; 0 erases it", parseFeedBytes)
	addTableFlags(cmd, &o)
	cmd.Flags().Lookup("compression").Usage = "none, s2 or zstd (default: the store's)"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts := winnow.KeyspaceOptions{Compression: o.Compression, Filter: o.Filter, Merge: o.Merge}
		switch {
		case len(args) > 1 && o.FeedBytes != 0:
			return usageError(cmd, errors.New("--feed-bytes is for the whole store; leave out NAME"))
		case len(args) > 1:
			return a.create(args[0], args[1], opts)
		case o.Merge == nil && o.FeedBytes == 0 || opts != (winnow.KeyspaceOptions{Merge: o.Merge}):
			return usageError(cmd, errors.New("NAME is missing; the default keyspace takes --merge, the store takes --feed-bytes, and neither takes another option"))
		}
		return a.configure(args[0], winnow.Options{Merge: o.Merge, FeedBytes: o.FeedBytes})
	}
	return cmd
}

func parseFeedBytes(text string) (int64, error) {
	n, err := units.RAMInBytes(text)
	if err != nil || n < 0 || n == 0 && strings.ContainsAny(text, "123456789") { // 0.5 must not erase the history
		return 0, errors.New("use a size such as 256MiB or 2GiB, or 0")
	}
	return cmp.Or(n, noHistory), nil
}

// configure gives a store the options that it records.
func (a *app) configure(dir string, o winnow.Options) error {
	if err := withStore(dir, a.keyed(o), func(*winnow.DB) error { return nil }); err != nil {
		return err
	}
	if o.Merge != nil {
		a.report("The default keyspace has the merge operator %s.", o.Merge.Name)
	}
	if o.FeedBytes != 0 {
		a.report("The store keeps %s of history.", byteSize(max(o.FeedBytes, 0)))
	}
	return nil
}

func (a *app) create(dir, arg string, opts winnow.KeyspaceOptions) error {
	name, err := parseOwnName(arg)
	if err != nil {
		return err
	}
	var existed bool
	keep := opts == winnow.KeyspaceOptions{}
	err = withStoreOrNew(dir, a.keyed(winnow.Options{}), func(db *winnow.DB) (err error) {
		if existed, err = hasKeyspace(db, name); err == nil && (!existed || !keep) {
			_, err = db.Keyspace(name, &opts)
		}
		return err
	})
	switch {
	case err != nil:
	case !existed:
		a.report("Created %s.", describeKeyspace(name))
	case keep:
		a.report("The store has %s already.", describeKeyspace(name))
	default:
		a.report("The store has %s already. These options replace the compression and filter that it had.", describeKeyspace(name))
	}
	return err
}

func (a *app) dropCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "drop DIR NAME",
		Short: "Remove a keyspace with all its keys",
		Long: `Remove a keyspace with its keys, options and operator. That cannot be undone.
To empty a keyspace and keep it, use delete --all.`,
		Example: `  winnow drop ./store tenant-17`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[1] == "" {
				return errors.New("NAME is empty, and the default keyspace cannot be dropped; to empty it, use delete --all")
			}
			name, err := parseName(args[1])
			if err != nil {
				return err
			}
			var held string
			err = a.changingIn(keyspaceFlag{name: name}, args[0], func(s space) (err error) {
				if held, err = describeRemoval(cmd.Context(), s, winnow.Range{}); err != nil {
					return err
				}
				return s.db.DropKeyspace(name)
			})
			if err == nil {
				a.report("Dropped %s, with %s.", describeKeyspace(name), held)
			}
			return err
		},
	}
}
