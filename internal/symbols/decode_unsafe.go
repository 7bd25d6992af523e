package symbols

import "unsafe"

// Overread is how many bytes after a value's codes Decode may load. It ignores what they hold.
const Overread = 8

// A Buffer is where a value is decoded. Its last part takes what is stored past the value's end.
type Buffer [keyTail + MaxValue + 4*maxSymbol + 2*maxCopy]byte

type chunk = [maxSymbol]byte

// Decode returns the value with the given key and codes in buf, or false if the codes are
// malformed. The capacity of codes must be Overread more than its length.
//
// Checking bounds for each symbol would double the time. Valid vouches for the loads, and the
// check of at vouches for the stores of one round.
func (t Table) Decode(buf *Buffer, key, codes []byte) ([]byte, bool) {
	setKey((*[keyTail]byte)(buf[:]), key)
	bit, end := uint(0), uint(len(codes)*2/3*codeBits)
	in := unsafe.Pointer(&codes[:len(codes)+Overread][0])
	out := unsafe.Pointer(buf)
	table := unsafe.Pointer(&t[0])
	at := uint(keyTail)
	put := func(code uint64) {
		offsets := (*[4]byte)(unsafe.Add(table, 2*code))
		from, to := uint(le.Uint16(offsets[:])), uint(le.Uint16(offsets[2:]))
		*(*chunk)(unsafe.Add(out, at)) = *(*chunk)(unsafe.Add(table, from))
		at += to - from
		bit += codeBits
	}
	for bit < end && at <= keyTail+MaxValue {
		w := le.Uint64((*[8]byte)(unsafe.Add(in, bit/8))[:]) >> (bit % 8) // five codes
		if w&codeMask < maxSymbols {
			put(w & codeMask)
			if w >>= codeBits; bit+3*codeBits > end {
				continue
			}
			if w&codeMask < maxSymbols {
				put(w & codeMask)
				if w >>= codeBits; w&codeMask < maxSymbols {
					put(w & codeMask)
					if w >>= codeBits; w&codeMask < maxSymbols {
						put(w & codeMask)
						continue
					}
				}
			}
		}
		n, distance := uint(w&codeMask)-maxSymbols+minCopy, uint(w>>codeBits&codeMask)
		if distance-1 >= at {
			return nil, false
		}
		if distance >= maxSymbol {
			from, to := unsafe.Add(out, at-distance), unsafe.Add(out, at)
			*(*chunk)(to) = *(*chunk)(from)
			*(*chunk)(unsafe.Add(to, maxSymbol)) = *(*chunk)(unsafe.Add(from, maxSymbol))
			for i := uint(2 * maxSymbol); i < n; i += maxSymbol {
				*(*chunk)(unsafe.Add(to, i)) = *(*chunk)(unsafe.Add(from, i))
			}
		} else {
			for i := at; i < at+n; i++ {
				buf[i] = buf[i-distance]
			}
		}
		at += n
		bit += 2 * codeBits
	}
	return buf[keyTail:at:at], bit == end && at <= keyTail+MaxValue
}
