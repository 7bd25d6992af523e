//go:build unix && !linux

package vfs

import "math"

func (*osMapping) Resident(int) uint64 { return math.MaxUint64 }
