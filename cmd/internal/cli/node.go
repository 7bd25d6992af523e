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

// acceptNodeDir lets a command take a node's directory for the store in it, and make no other store there.
func acceptNodeDir(cmd *cobra.Command) {
	run, params := cmd.RunE, parameters(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for i, param := range params[:min(len(params), len(args))] {
			switch state := filepath.Join(args[i], nodeStateDir); {
			case strings.HasPrefix(param, "DIR") && isReplicated(state):
				args[i] = state
			case param == "NEWDIR" && isReplicated(state):
				return withHint(fmt.Errorf("%s belongs to a node of a cluster", args[i]), "Name a new directory. An application can seed a new cluster from it.")
			}
		}
		return run(cmd, args)
	}
}
