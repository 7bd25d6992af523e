package bloom

import (
	"sync/atomic"
	"unsafe"
)

// Alloc returns zeroed blocks, each of which lies in one cache line.
func Alloc(blocks int) []Block {
	if blocks == 0 {
		return nil
	}
	// The runtime's size classes nearly always align a multiple of 64 bytes,
	// but do not promise to. Padding every time would waste a whole class.
	if b := make([]Block, blocks); misalignment(&b[0]) == 0 {
		return b
	}
	return alignWithin(Bytes(make([]Block, blocks+1)), blocks)
}

// alignWithin returns aligned blocks inside buf, which has room for one more.
func alignWithin(buf []byte, blocks int) []Block {
	skip := (BlockSize - misalignment((*Block)(buf))) % BlockSize
	return unsafe.Slice((*Block)(buf[skip:]), blocks)
}

func misalignment(b *Block) uintptr { return uintptr(unsafe.Pointer(b)) % BlockSize }

// Bytes returns the memory of blocks, not a copy.
func Bytes(blocks []Block) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(blocks))), len(blocks)*BlockSize)
}

// words returns b, which must come from Alloc, as words in native byte order.
func words(b *Block) *[blockWords]atomic.Uint64 {
	return (*[blockWords]atomic.Uint64)(unsafe.Pointer(b))
}

// SumString is Sum for a string, which it does not copy.
func (h Hasher) SumString(key string) uint64 {
	return h.Sum(unsafe.Slice(unsafe.StringData(key), len(key)))
}
