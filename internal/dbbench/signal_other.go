//go:build !unix

package dbbench

import "os"

var stopSignals = []os.Signal{os.Interrupt}

// surviveClosedPipes has nothing to do where a closed pipe is an ordinary write error.
func surviveClosedPipes() {}

func isClosedPipe(error) bool { return false }
