//go:build !linux

package proc

import (
	"errors"
	"io/fs"
	"time"
)

func cpuTime() (time.Duration, error) { return 0, errors.ErrUnsupported }

func allocatedSize(fs.FileInfo) (int64, error) { return 0, errors.ErrUnsupported }

// MapFile needs Linux.
func MapFile(string) ([]byte, error) { return nil, errors.ErrUnsupported }

func occupy(int64) (func() error, error) { return nil, errors.ErrUnsupported }
