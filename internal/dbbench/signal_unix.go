//go:build unix

package dbbench

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// surviveClosedPipes turns SIGPIPE into a write error, so that "db-bench | head" cleans up.
func surviveClosedPipes() { signal.Ignore(syscall.SIGPIPE) }

func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
