//go:build (amd64 || arm64) && !purego

package prefetch

// Lines starts to load n cache lines, at least one, from p on. It never faults, so
// the lines may run past the end of what p points to.
//
//go:noescape
func Lines(p *byte, n int)
