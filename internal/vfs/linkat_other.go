//go:build aix || solaris

package vfs

import "errors"

// linkFrom is left out, as x/sys has no linkat here.
func (*dirHandle) linkFrom(_ *dirHandle, _, _ string) error { return errors.ErrUnsupported }
