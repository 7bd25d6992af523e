package cache

import "unsafe"

// pageBytes turns a slot's pointer back into a slice. A slot holds a bare pointer
// because a slice header would cost the reader one more cache miss.
func pageBytes(page *byte, n int) []byte {
	if page == nil {
		return nil
	}
	return unsafe.Slice(page, n)
}
