//go:build !unix && !windows

package cli

import (
	"errors"
	"syscall"
)

func survivePipeClosure() {}

func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
