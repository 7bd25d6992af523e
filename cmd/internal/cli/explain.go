package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) explainCommand() *cobra.Command {
	var f rangeFlags
	var keyspace keyspaceFlag
	cmd := &cobra.Command{
		Use:   "explain DIR [KEY]",
		Short: "Show the way of a lookup or a scan through the filters",
		Long: `Show the way of a lookup or a scan through the store: which tables it asked,
what their filters said, and what it read. As with get, the exit status is 1 if
the key is absent.`,
		Example: `  winnow explain ./store user:1
  winnow explain ./store --prefix user:1:`,
	}
	keyspace.add(cmd)
	f.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch named := len(args) > 1; {
		case named == f.given():
			return usageError(cmd, errors.New("give either a KEY or a range (--prefix, --start, --end)"))
		case named:
			return a.explainKey(args[0], keyspace, args[1], f.hex)
		}
		return a.explainRange(args[0], keyspace, f)
	}
	return cmd
}

func (a *app) explainKey(dir string, keyspace keyspaceFlag, arg string, asHex hexFlag) error {
	key, err := asHex.key(arg)
	if err != nil {
		return err
	}
	return a.readingIn(keyspace, dir, func(s space) error {
		trace, err := s.Explain(key)
		if err != nil {
			return err
		}
		a.stdout.printf("%s", trace)
		if !trace.Found {
			return notFound(quote(key))
		}
		return nil
	})
}

func (a *app) explainRange(dir string, keyspace keyspaceFlag, f rangeFlags) error {
	r, err := f.keys()
	if err != nil {
		return err
	}
	return a.readingIn(keyspace, dir, func(s space) error {
		trace, err := s.ExplainRange(r)
		if err == nil {
			a.stdout.printf("%s", trace)
		}
		return err
	})
}
