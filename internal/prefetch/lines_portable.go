//go:build !(amd64 || arm64) || purego

package prefetch

// Lines does nothing on this architecture.
func Lines(*byte, int) {}
