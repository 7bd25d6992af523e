// Package prefetch asks the processor to start loading memory, so that several cache
// misses can overlap. On architectures other than amd64 and arm64 it does nothing.
package prefetch
