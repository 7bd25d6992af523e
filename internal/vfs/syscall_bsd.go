//go:build unix && !linux

package vfs

import "math"

// Sync is F_FULLFSYNC on macOS, where fsync leaves data in the drive's cache.
func (f *osFile) Sync() error { return f.file.Sync() }

func (*osMapping) Resident(int) uint64 { return math.MaxUint64 }
func (*osMapping) StartRead(int)       {}
