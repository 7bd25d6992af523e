package pipe

import (
	"errors"

	"golang.org/x/sys/windows"
)

// Survive makes a write to a closed pipe an error instead of the end of the process.
func Survive() {}

// Closed reports whether err came from a write to a closed pipe.
func Closed(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}
