package workload

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
)

type shape uint8

const (
	counterShape shape = iota
	randomShape
	urlShape
	hashedUserShape
	orderedUserShape
)

// Keys maps record numbers below [Keys.Capacity] to distinct keys. It is safe for concurrent use.
type Keys struct {
	shape shape
	size  int
}

// CounterKeys returns db_bench's keys: the record number as 8 big-endian bytes, padded to size with
// ASCII zeros, so that keys sort as their numbers do. A size below 8 keeps the low bytes.
func CounterKeys(size int) Keys { return Keys{counterShape, size} }

// RandomKeys returns 32-byte keys that look like digests: no order and no shared prefix.
func RandomKeys() Keys { return Keys{shape: randomShape} }

// URLKeys returns keys of about 80 bytes, in no order, whose neighbours share some 60 bytes.
func URLKeys() Keys { return Keys{shape: urlShape} }

// YCSBKeys returns YCSB's keys: "user" and, in decimal, the record number if ordered, or else its
// FNV-1a hash. As in YCSB, hashed keys are distinct only as far as a 63-bit hash makes them.
func YCSBKeys(ordered bool) Keys {
	if ordered {
		return Keys{shape: orderedUserShape}
	}
	return Keys{shape: hashedUserShape}
}

// Capacity returns how many records can have a key of their own.
func (k Keys) Capacity() uint64 {
	if k.shape == counterShape && k.size < 8 {
		return 1 << (8 * k.size)
	}
	return math.MaxUint64
}

// Append appends the key of a record to dst.
func (k Keys) Append(dst []byte, record uint64) []byte {
	switch k.shape {
	case counterShape:
		return appendCounter(dst, record, k.size)
	case randomShape:
		return appendRandom(dst, record)
	case urlShape:
		return appendURL(dst, record)
	case hashedUserShape:
		record = ycsbHash(record)
	case orderedUserShape:
	}
	return strconv.AppendUint(append(dst, "user"...), record, 10)
}

// AppendMissing appends a key that no record has: the record's key and one more byte. It sorts
// straight after that key, so a store cannot rule it out by the bounds of its tables.
func (k Keys) AppendMissing(dst []byte, record uint64) []byte {
	return append(k.Append(dst, record), '.')
}

func appendCounter(dst []byte, record uint64, size int) []byte {
	end := len(dst) + size
	dst = binary.BigEndian.AppendUint64(dst, record<<(8*uint(max(0, 8-size))))
	for len(dst) < end {
		dst = append(dst, "00000000"...)
	}
	return dst[:end]
}

func appendRandom(dst []byte, record uint64) []byte {
	n := len(dst)
	dst = slices.Grow(dst, 32)[:n+32]
	key, x := (*[32]byte)(dst[n:]), mix(record+golden)
	binary.BigEndian.PutUint64(key[0:], x)
	binary.BigEndian.PutUint64(key[8:], mix(x+1))
	binary.BigEndian.PutUint64(key[16:], mix(x+2))
	binary.BigEndian.PutUint64(key[24:], mix(x+3))
	return dst
}

var urlPrefixes = [...]string{
	"https://shop.example.com/catalogue/home-and-garden/products/",
	"https://shop.example.com/catalogue/books-and-music/products/",
	"https://shop.example.com/catalogue/books-and-music/reviews/by-id/",
	"https://shop.example.com/customers/accounts/orders/invoices/",
	"https://news.example.org/archive/world/politics/articles/by-id/",
	"https://news.example.org/archive/world/science/articles/by-id/",
	"https://static.example.net/assets/images/thumbnails/640x480/",
	"https://static.example.net/assets/images/originals/unsorted/",
}

func appendURL(dst []byte, record uint64) []byte {
	x := mix(record + golden)
	dst = append(dst, urlPrefixes[x%uint64(len(urlPrefixes))]...)
	dst = binary.BigEndian.AppendUint64(dst, letters(uint32(x>>32)))
	dst = binary.BigEndian.AppendUint64(dst, letters(uint32(x)))
	return append(dst, ".html"...)
}

// letters spells the eight nibbles of x as the letters a to p, one in each byte.
func letters(x uint32) uint64 {
	w := uint64(x)
	w = (w | w<<16) & 0x0000ffff0000ffff
	w = (w | w<<8) & 0x00ff00ff00ff00ff
	w = (w | w<<4) & 0x0f0f0f0f0f0f0f0f
	return w + 'a'*0x0101010101010101
}

// ycsbHash is FNV-1a of the record's little-endian bytes, read as a signed number without its sign.
func ycsbHash(record uint64) uint64 {
	h := uint64(0xcbf29ce484222325)
	for range 8 {
		h = (h ^ record&0xff) * 0x100000001b3
		record >>= 8
	}
	return min(h, -h)
}
