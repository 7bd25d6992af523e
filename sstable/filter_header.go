package sstable

import (
	"fmt"
	"strings"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/prefixes"
	"github.com/winnow/winnow/internal/ribbon"
)

// The filter is stored as its bare pieces, from a multiple of 64 bytes on, and a header that says
// how to read them. The header has a trailer for each piece, so a piece can load alone.
// The pieces for keys come first, and then those for the prefixes that the table chose itself.
const (
	pieceSize   = 4 << 10
	pieceBlocks = pieceSize / bloom.BlockSize

	kindBloom  = 1 // the blocked one-hash Bloom filter
	kindRibbon = 2 // only in format 2

	keysOnly     = 1 // the versions
	withPrefixes = 2 // only in format 2

	hashXXH64   = 0
	hashSipHash = 1
)

type filterHeader struct {
	hash        int64
	fingerprint uint64 // of SipHash's secret; XXH64's seed, which is 0
	k           int64
	blocks      int64
	dense       ribbons // instead of k and blocks
	keys        int64
	rule        base.PrefixRule // the user's, whose prefixes are among the keys
	prefixes    ribbons
	regions     prefixes.Regions
	trailers    []byte
}

// ribbons is a filter whose pieces are Ribbon filters of one size.
type ribbons struct {
	shapes []ribbon.Shape
	size   int // of each piece
	first  int // the number of its first piece among the table's
}

func (r *ribbons) bytes() int64 { return int64(len(r.shapes)) * int64(r.size) }

func (r *ribbons) encode(e *base.Encoder) {
	e.Size(int64(r.size / ribbon.WordSize))
	e.Size(int64(len(r.shapes)))
	for _, shape := range r.shapes {
		e.Size(int64(shape.Blocks()))
	}
}

func decodeRibbons(d *base.Decoder, first int) ribbons {
	r := ribbons{first: first, size: ribbon.WordSize * int(d.UpTo(ribbon.MaxSize/ribbon.WordSize))}
	r.shapes = make([]ribbon.Shape, d.Count())
	for i := range r.shapes {
		r.shapes[i] = ribbon.NewShape(r.size, int(d.UpTo(int64(r.size/ribbon.WordSize))))
	}
	if r.size == 0 || len(r.shapes) == 0 {
		d.Fail()
	}
	return r
}

func (h *filterHeader) keyBytes() int64 { return h.blocks*bloom.BlockSize + h.dense.bytes() }

func (h *filterHeader) keyPieces() int64 {
	return (h.blocks+pieceBlocks-1)/pieceBlocks + int64(len(h.dense.shapes))
}

func (h *filterHeader) pieceCount() int64 { return h.keyPieces() + int64(len(h.prefixes.shapes)) }

// piece returns where piece n lies, if the first is at offset.
func (h *filterHeader) piece(offset int64, n int) extent {
	if i := int64(n) - h.keyPieces(); i >= 0 {
		return extent{offset + h.keyBytes() + i*int64(h.prefixes.size), h.prefixes.size}
	}
	if h.blocks == 0 {
		return extent{offset + int64(n)*int64(h.dense.size), h.dense.size}
	}
	at := int64(n) * pieceSize
	return extent{offset + at, int(min(pieceSize, h.keyBytes()-at))}
}

func (h *filterHeader) encode(e *base.Encoder) {
	kind, version := int64(kindBloom), int64(keysOnly)
	if h.blocks == 0 {
		kind = kindRibbon
	}
	if h.prefixes.shapes != nil {
		version = withPrefixes
	}
	e.Size(kind)
	e.Size(version)
	e.Size(h.hash)
	if kind == kindBloom {
		e.Size(h.k)
		e.Size(h.blocks)
	} else {
		h.dense.encode(e)
	}
	e.Size(h.keys)
	e.PrefixRule(h.rule)
	e.Uint(h.fingerprint)
	if version == withPrefixes {
		h.prefixes.encode(e)
		h.regions.Encode(e)
	}
	*e = append(*e, h.trailers...)
}

// decode returns false for a filter of a kind that this release does not know.
func (h *filterHeader) decode(d *base.Decoder, trailerSize int) bool {
	kind := d.Uint()
	version := d.Uint()
	if kind != kindBloom && kind != kindRibbon || version != keysOnly && version != withPrefixes {
		return false
	}
	h.hash = d.Size()
	if kind == kindRibbon {
		h.dense = decodeRibbons(d, 0)
	} else if h.k, h.blocks = d.UpTo(bloom.MaxK), d.Size(); h.k == 0 || h.blocks == 0 {
		d.Fail()
	}
	h.keys = d.Size()
	h.rule = d.PrefixRule()
	h.fingerprint = d.Uint()
	if version == withPrefixes {
		h.prefixes = decodeRibbons(d, int(h.keyPieces()))
		h.regions = prefixes.Decode(d)
	}
	h.trailers = d.Take(uint64(h.pieceCount()) * uint64(trailerSize))
	return h.hash <= hashSipHash
}

// heapSize is about what the header keeps in memory, besides its own bytes.
func (h *filterHeader) heapSize() int {
	const shapeSize, regionSize = 6, 128
	return (len(h.dense.shapes)+len(h.prefixes.shapes))*shapeSize + h.regions.Len()*regionSize
}

func (h *filterHeader) describe() string {
	hash := "XXH64"
	if h.hash == hashSipHash {
		hash = fmt.Sprintf("SipHash under the secret with fingerprint %016x", h.fingerprint)
	}
	keys := fmt.Sprintf("blocked Bloom, %s, k=%d, %d blocks", hash, h.k, h.blocks)
	if h.blocks == 0 {
		keys = fmt.Sprintf("Ribbon, %s, %d pieces", hash, len(h.dense.shapes))
	}
	var rules []string
	if h.rule.Count > 0 {
		rules = append(rules, "prefixes "+describeRule(h.rule))
	}
	for _, rule := range h.regions.Rules() {
		rules = append(rules, "automatic prefixes "+describeRule(rule))
	}
	if rules == nil {
		rules = []string{"no prefixes"}
	}
	return fmt.Sprintf("%s, %d keys, %s", keys, h.keys, strings.Join(rules, ", "))
}

func describeRule(rule base.PrefixRule) string {
	switch {
	case rule.Count == 0:
		return fmt.Sprintf("through every %+q", rule.Separator)
	case rule.Delimited:
		return fmt.Sprintf("through separator %d of %+q", rule.Count, rule.Separator)
	}
	return fmt.Sprintf("of %d bytes", rule.Count)
}
