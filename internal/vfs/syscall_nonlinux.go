//go:build !linux

package vfs

import (
	"errors"
	"os"
)

type osFile struct{ file *os.File }

func (*osFile) StartSync(_, _ int64)                    {}
func (*osFile) AdviseRandom()                           {}
func (*osFile) Reserve(_, _ int64) error                { return errors.ErrUnsupported }
func (*osFile) MapWritable(_, _ int64) (Mapping, error) { return nil, errors.ErrUnsupported }

// Evict drops a file from the page cache. It works on Linux only.
func Evict(string) error { return errors.ErrUnsupported }

// ResidentFraction returns the share of a file that is in the page cache. It
// works on Linux only.
func ResidentFraction(string) (float64, error) { return 0, errors.ErrUnsupported }
