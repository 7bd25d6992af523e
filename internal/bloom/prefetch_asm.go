//go:build (amd64 || arm64) && !purego

package bloom

// Prefetch starts to load the cache line at p. It never faults.
//
//go:noescape
func Prefetch(p *byte)
