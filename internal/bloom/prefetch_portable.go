//go:build !(amd64 || arm64) || purego

package bloom

// Prefetch is a hint to load a cache line, which this build ignores.
func Prefetch(*byte) {}
