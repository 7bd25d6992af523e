// Package soak runs every feature at once in child processes that it kills at random. It checks the
// data after each kill, and that the children's use of memory, descriptors, goroutines and disk stays level.
package soak
