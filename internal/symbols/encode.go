package symbols

import (
	"math/bits"
	"slices"
)

const (
	recentBits = 10
	// terminator follows a value in the window. It is in no symbol but its own, so none can
	// reach past the end. UTF-8 never has it.
	terminator = 0xC1
	// windowSize is a power of two, so that a mask spares the checks of bounds.
	windowSize = 2 * MaxValue
	// A copy takes two codes, so it must be longer than a symbol by what another would gain.
	copyMargin = 4
)

// An encoder encodes values against one table.
type encoder struct {
	// at is parse's place in the window. In a local variable the compiler would see that a load
	// depends on it, and would choose among the tokens by branches.
	at uint
	matcher
	skipKeys  bool // copies from keys are too rare to look for
	keyCopies int

	window [windowSize + 8]byte // the key's tail, the value and the terminator
	codes  [windowSize]uint16
	// recent has places at which steps began, under keys like the matcher's. Places count on
	// from one value to the next, so that it is seldom cleared.
	recent [1 << recentBits]uint64
	origin uint64 // the place of the next window
}

func (e *encoder) load(at uint) uint64 { return le.Uint64(e.window[at%windowSize:]) }

// swapRecent records a place, and returns the last one that had its first minCopy bytes. If
// there is none, it returns more than any place.
func (e *encoder) swapRecent(product, place uint64) uint64 {
	key := product << (64 - 8*minCopy)
	slot := &e.recent[key>>(64-recentBits)]
	last := *slot ^ key
	*slot = key | place
	return last
}

// forget empties recent, so that what follows does not depend on earlier values.
func (e *encoder) forget() {
	clear(e.recent[:])
	e.origin = 0
}

// setWindow returns the end of the value in the window, and the window's place.
func (e *encoder) setWindow(key, value []byte) (end uint, origin uint64) {
	setKey((*[keyTail]byte)(e.window[:]), key)
	end = keyTail + uint(copy(e.window[keyTail:], value))
	e.window[end] = terminator
	if e.origin+uint64(end) > noToken {
		e.forget()
	}
	origin = e.origin
	e.origin += uint64(end)
	if !e.skipKeys {
		for at := uint(max(keyTail-len(key), 0)); at <= keyTail-minCopy; at++ {
			e.swapRecent(e.load(at)*multiplier, origin+uint64(at))
		}
	}
	return end, origin
}

// parse returns the codes of value, valid until the next call.
func (e *encoder) parse(key, value []byte) []uint16 {
	end, origin := e.setWindow(key, value)
	n := uint(0)
	for e.at = keyTail; e.at < end; n++ {
		at := e.at
		word := e.load(at)
		product := word * multiplier
		best := min(token(1, uint16(word&0xFF)), e.tryShort(product, 2))
		best = min(best, min(e.tryShort(product, 3), e.tryShort(product, 4)))
		best = min(best, min(e.tryShort(product, 5), e.tryShort(product, 6)))
		if i := product >> (64 - slotBits); e.long[i] == product {
			best = e.tryLong(i, e.load(at+8), best)
		}
		e.codes[n%windowSize] = uint16(best & codeMask)
		e.at = at + tokenSize(best)

		from := e.swapRecent(product, origin+uint64(at)) - origin
		if from >= uint64(at) {
			continue
		}
		length, distance := min(e.matchLen(uint(from), at), end-at), at-uint(from)
		if length >= max(minCopy, tokenSize(best)+copyMargin) && distance <= codeMask {
			e.codes[n%windowSize] = uint16(maxSymbols + length - minCopy)
			n++
			e.codes[n%windowSize] = uint16(distance)
			e.at = at + length
			if from < keyTail {
				e.keyCopies++
			}
		}
	}
	return e.codes[:n]
}

func (e *encoder) matchLen(from, at uint) uint {
	for n := uint(0); n < maxCopy; n += 8 {
		if diff := e.load(from+n) ^ e.load(at+n); diff != 0 {
			return min(n+uint(bits.TrailingZeros64(diff))/8, maxCopy)
		}
	}
	return maxCopy
}

func packedSize(codes int) int { return (codes*codeBits + 7) / 8 }

// appendPacked appends codes from parse, which has room after them, at 12 bits each.
func appendPacked(dst []byte, codes []uint16) []byte {
	at, size := len(dst), packedSize(len(codes))
	dst = slices.Grow(dst, size+8)
	out, in := dst[at:at+size+8], codes[:len(codes)+3]
	*(*[3]uint16)(in[len(codes):]) = [3]uint16{}
	for ; len(in) >= 4; in, out = in[4:], out[6:] {
		le.PutUint64(out, uint64(in[0])|uint64(in[1])<<12|uint64(in[2])<<24|uint64(in[3])<<36)
	}
	return dst[:at+size]
}
