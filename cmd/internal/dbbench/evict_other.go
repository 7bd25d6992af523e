//go:build !linux

package dbbench

const canEvict = false

func livesInMemory(string) bool { return false }
