//go:build !linux

package dbbench

import "errors"

const canEvict = false

func evict(string) error { return errors.ErrUnsupported }

func livesInMemory(string) bool { return false }
