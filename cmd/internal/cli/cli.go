// Package cli is the winnow command. Apart from inspect and check, which read
// single files, it reaches the store only through its public API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/buildinfo"
	"github.com/winnow/winnow/cmd/internal/pipe"
	"github.com/winnow/winnow/cmd/internal/textio"
)

// The exit statuses.
const (
	exitOK = iota
	exitNotFound
	exitError
)

// An app is one run of the command.
type app struct {
	stdin  io.Reader
	stdout *output
	stderr io.Writer
	key    []byte // of an encrypted store, or nil

	stdinIsTerminal, stderrIsTerminal bool
}

// Main runs the command with the process's arguments, and returns its exit status.
func Main() int {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The cause of a signal's context names the signal. This one's is always context.Canceled.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(signalled, func() {
		stop() // a second signal ends the process at once
		cancel()
	})
	pipe.Survive()
	a := &app{
		stdin:            os.Stdin,
		stdout:           newOutput(os.Stdout, isTerminal(os.Stdout)),
		stderr:           os.Stderr,
		stdinIsTerminal:  isTerminal(os.Stdin),
		stderrIsTerminal: isTerminal(os.Stderr),
	}
	return a.run(ctx, os.Args[1:])
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if flushed := a.stdout.flush(); err == nil {
		err = flushed
	}
	if err == nil || pipe.Closed(err) {
		return exitOK
	}
	fmt.Fprintf(a.stderr, "winnow: %s\n", textio.Defuse(describe(err)))
	if errors.Is(err, winnow.ErrNotFound) {
		return exitNotFound
	}
	return exitError
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "winnow",
		Short: "Read, write, move and look after a Winnow store",
		Long: `Read, write, move and look after a Winnow store.

Commands that only read work beside a running application. The exit status is
0, 1 for a key that is not found, or 2 for an error.`,
		Example: `  winnow put ./store user:1 Ada
  winnow scan ./store --prefix user:
  winnow import ./store people.csv --key id`,
		Version:       buildinfo.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("winnow {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown shorthand") {
			err = fmt.Errorf("%w; put -- before a key or value that starts with a dash", err)
		}
		return usageError(cmd, err)
	})
	a.addKeyFlag(root)
	addGroup(root, "Keys:", a.getCommand(), a.putCommand(), a.mergeCommand(), a.deleteCommand(), a.scanCommand())
	addGroup(root, "Keyspaces:", a.keyspacesCommand(), a.createCommand(), a.dropCommand())
	addGroup(root, "Moving data:", a.importCommand(), a.exportCommand(), a.checkpointCommand())
	addGroup(root, "Backups and changes:", a.backupCommands()...)
	addGroup(root, "Encryption:", a.copyCommand(), a.changeKeyCommand())
	addGroup(root, "Looking inside:", a.statsCommand(), a.explainCommand(), a.inspectCommand())
	addGroup(root, "Upkeep:", a.checkCommand(), a.repairCommand(), a.compactCommand(), a.upgradeCommand())
	return root
}

// addGroup adds commands under a heading. Each one's Use line is the single
// source of which arguments it takes and how a shell completes them.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		cmd.Args = checkArgs
		cmd.ValidArgsFunction = completeArgs
		cmd.Flags().SortFlags = false
		acceptNodeDir(cmd)
		root.AddCommand(cmd)
	}
}

// parameters returns the words of a Use line such as "put DIR KEY [VALUE]".
func parameters(cmd *cobra.Command) []string { return strings.Fields(cmd.Use)[1:] }

func checkArgs(cmd *cobra.Command, args []string) error {
	params := parameters(cmd)
	for i, param := range params {
		switch {
		case i >= len(args) && !strings.HasPrefix(param, "["):
			return usageError(cmd, fmt.Errorf("%s is missing", param))
		case i < len(args) && args[i] == "" && isPath(param):
			return usageError(cmd, fmt.Errorf("%s is empty", strings.Trim(param, "[]")))
		}
	}
	if len(args) > len(params) && !strings.HasSuffix(cmd.Use, "...]") {
		return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(params)]))
	}
	return nil
}

func isPath(param string) bool {
	return strings.HasSuffix(param, "DIR") || strings.Contains(param, "FILE") || param == "PLACE"
}

func completeArgs(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	switch params := parameters(cmd); {
	case len(args) >= len(params) || !isPath(params[len(args)]):
		return nil, cobra.ShellCompDirectiveNoFileComp
	case strings.HasSuffix(params[len(args)], "DIR"):
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return nil, cobra.ShellCompDirectiveDefault
}

// report tells the user what happened. It goes to standard error, which leaves
// standard output to the data.
func (a *app) report(format string, args ...any) {
	fmt.Fprintln(a.stderr, textio.Defuse(fmt.Sprintf(format, args...)))
}
