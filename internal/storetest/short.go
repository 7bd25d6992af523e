package storetest

import (
	"runtime/debug"
	"slices"
	"testing"
)

// Sized returns long, or short under -short.
func Sized(long, short int) int {
	if testing.Short() {
		return short
	}
	return long
}

// SkipIfShort leaves out a test that needs much data, and shows the race detector nothing.
func SkipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
}

// SkipUnderRace leaves out a long test that runs on one goroutine, where the race detector has nothing to find.
func SkipUnderRace(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("runs on one goroutine")
	}
}
