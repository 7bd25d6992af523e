package storetest

import (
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
