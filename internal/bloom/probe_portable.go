//go:build !amd64 || purego

package bloom

// vectors is empty where there is no vector probe.
type vectors struct{}

func makeVectors([]segment) vectors { return vectors{} }

func probe(l *Layout, b *Block, h uint64) bool { return probePortable(l, b, h) }

func probeShared(l *Layout, b *Block, h uint64) bool { return probeAtomic(l, b, h) }

func testAndAddShared(l *Layout, b *Block, h uint64) bool { return testAndAddAtomic(l, b, h) }
