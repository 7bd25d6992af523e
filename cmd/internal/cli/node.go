package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// What the command knows of the directory of a node of contrib/raft.
const (
	nodeStateDir = "state"       // the store with the user's keys
	nodeMarker   = "REPLICATED"  // a file in each of the node's stores
	nodeKeyspace = "winnow.raft" // the node's own, in the state
)

func isReplicated(store string) bool {
	_, err := os.Stat(filepath.Join(store, nodeMarker))
	return err == nil
}

func refuseReplicated(store string) error {
	return withHint(fmt.Errorf("%s belongs to a node of a cluster, and a change here would reach no other node", store),
		"Write through the application. To work on a copy, run 'winnow checkpoint DIR NEWDIR'.")
}

// acceptNodeDir lets a command whose first argument is a store take a node's directory for its state.
func acceptNodeDir(cmd *cobra.Command) {
	if params := parameters(cmd); len(params) == 0 || !strings.HasPrefix(params[0], "DIR") {
		return
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if state := filepath.Join(args[0], nodeStateDir); isReplicated(state) {
			args[0] = state
		}
		return run(cmd, args)
	}
}
