package pin

import "unsafe"

// goroutineHint returns a number that differs between goroutines and seldom changes
// for one: the address of its stack. Only speed depends on it.
func goroutineHint() uint64 {
	var local byte
	return uint64(uintptr(unsafe.Pointer(&local)) >> 11)
}
