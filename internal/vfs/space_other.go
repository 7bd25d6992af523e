//go:build !linux && !darwin && !freebsd && !windows

package vfs

import "errors"

func (*dirHandle) space() (volumeSpace, error) { return volumeSpace{}, errors.ErrUnsupported }
