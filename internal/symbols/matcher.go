package symbols

// A matcher finds the longest symbol at a place with one multiplication and no branch that the
// text could mispredict, since a step gains only three or four bytes.
//
// The low n bytes of a word's product with an odd number stand for the word's first n bytes, and
// for no others. Moved to the top, they are both the hash and the key of a slot. The slot's low
// 16 bits are a token: 16 less the symbol's size, then its code. So slot XOR key is the token if
// the symbol matches and far more if it does not, and the least of these is the longest match.
//
// Symbols of 8 bytes or more are rare, and are listed under their first 8. There is none of 7.
type matcher struct {
	short [maxShort - 1][1 << slotBits]uint64 // for each size from 2
	long  [1 << slotBits]uint64               // the product of the first 8 bytes
	first [1 << slotBits]uint16               // the code of the longest symbol that begins with them
	next  [maxSymbols]uint16                  // the next shorter one, or 0

	symbols  []symbol // by code; the first 256 are the single bytes
	textSize int
}

const (
	slotBits   = 11
	maxShort   = 6
	minLong    = 8
	multiplier = 0x9E3779B97F4A7C15
	noToken    = 1<<16 - 1
)

func token(size int, code uint16) uint64 { return uint64(maxSymbol-size)<<codeBits | uint64(code) }

func tokenSize(token uint64) uint { return uint(maxSymbol - token>>codeBits) }

// tryShort returns the token of the symbol of the given size that matches, or more than any token.
func (m *matcher) tryShort(product uint64, size int) uint64 {
	key := product << (64 - 8*size)
	return m.short[size-2][key>>(64-slotBits)] ^ key
}

// tryLong returns the token of the longest symbol in slot i whose second word begins rest, or else best.
func (m *matcher) tryLong(i, rest, best uint64) uint64 {
	for code := m.first[i]; code != 0; code = m.next[code] {
		if s := &m.symbols[code]; (rest^s.text[1])<<(128-8*uint(s.size)) == 0 {
			return token(s.size, code)
		}
	}
	return best
}

// reset leaves only the single bytes.
func (m *matcher) reset() {
	m.symbols, m.textSize = m.symbols[:0], 256
	for b := range uint64(256) {
		m.symbols = append(m.symbols, symbol{[2]uint64{b}, 1})
	}
	for i := range m.short[0] {
		m.short[0][i] = uint64(^i)<<(64-slotBits) | noToken // a key that belongs in another slot
	}
	for size := range m.short {
		m.short[size] = m.short[0]
	}
	clear(m.long[:])
	clear(m.first[:])
}

func (m *matcher) full() bool {
	return len(m.symbols) == maxSymbols || offsetsSize+m.textSize+2*maxSymbol > MaxTableSize
}

// add gives s the next code, unless another symbol has its slot.
func (m *matcher) add(s symbol) {
	if s.size > maxShort && s.size < minLong {
		s = symbol{[2]uint64{s.text[0] & (1<<(8*maxShort) - 1)}, maxShort}
	}
	add := m.addLong
	if s.size <= maxShort {
		add = m.addShort
	}
	if add(s, uint16(len(m.symbols))) {
		m.symbols = append(m.symbols, s)
		m.textSize += s.size
	}
}

func (m *matcher) addShort(s symbol, code uint16) bool {
	key := s.text[0] * multiplier << (64 - 8*s.size)
	slot := &m.short[s.size-2][key>>(64-slotBits)]
	if uint16(*slot) != noToken {
		return false
	}
	*slot = key | token(s.size, code)
	return true
}

func (m *matcher) addLong(s symbol, code uint16) bool {
	product := s.text[0] * multiplier
	i := product >> (64 - slotBits)
	link := &m.first[i]
	if *link != 0 && m.long[i] != product {
		return false
	}
	for ; *link != 0 && m.symbols[*link].size >= s.size; link = &m.next[*link] {
		if m.symbols[*link] == s {
			return false
		}
	}
	m.long[i] = product
	m.next[code], *link = *link, code
	return true
}
