// Command winnow reads, writes, moves and looks after a Winnow store from the
// shell. Run "winnow --help" for its commands.
package main

import (
	"os"

	"github.com/winnow/winnow/cmd/internal/cli"
)

func main() { os.Exit(cli.Main()) }
