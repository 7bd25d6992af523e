//go:build unix

package cli

import (
	"errors"
	"os/signal"
	"syscall"
)

// survivePipeClosure turns the signal into an error, so that the store is closed properly.
func survivePipeClosure() { signal.Ignore(syscall.SIGPIPE) }

func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
