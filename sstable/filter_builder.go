package sstable

import (
	"bytes"
	"math"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/prefetch"
)

// The filter is stored as its bare blocks, 64-byte aligned, and a header that says how
// to read them. The header has a checksum for each piece, so a piece can load alone.
const (
	pieceSize   = 4 << 10
	pieceBlocks = pieceSize / bloom.BlockSize

	filterKind    = 1 // the blocked one-hash Bloom filter
	filterVersion = 1
	hashXXH64     = 0
	hashSipHash   = 1
)

type filterHeader struct {
	hash        int64
	fingerprint uint64 // of SipHash's secret; XXH64's seed, which is 0
	k           int64
	blocks      int64
	keys        int64
	rule        base.PrefixRule
	checksums   []byte
}

func pieces(blocks int64) int64 { return (blocks + pieceBlocks - 1) / pieceBlocks }

func (h *filterHeader) encode(e *base.Encoder) {
	separator := int64(0)
	if h.rule.Delimited {
		separator = 1 + int64(h.rule.Separator)
	}
	for _, n := range [...]int64{filterKind, filterVersion, h.hash, h.k, h.blocks, h.keys, int64(h.rule.Count), separator} {
		e.Size(n)
	}
	e.Uint(h.fingerprint)
	*e = append(*e, h.checksums...)
}

// decode returns false for a filter of a kind that this release does not know.
func (h *filterHeader) decode(d *base.Decoder) bool {
	if d.Uint() != filterKind || d.Uint() != filterVersion {
		return false
	}
	h.hash, h.k, h.blocks, h.keys = d.Size(), d.UpTo(bloom.MaxK), d.Size(), d.Size()
	h.rule.Count = int(d.UpTo(base.MaxKeySize))
	if separator := d.UpTo(256); separator > 0 {
		h.rule.Separator, h.rule.Delimited = byte(separator-1), true
	}
	h.fingerprint = d.Uint()
	h.checksums = d.Take(uint64(pieces(h.blocks)) * checksumSize)
	if h.k == 0 || h.blocks == 0 {
		d.Fail()
	}
	return h.hash <= hashSipHash
}

// prefixHash keeps a prefix from passing for a key with the same bytes.
func prefixHash(hasher bloom.Hasher, prefix []byte) uint64 { return ^hasher.Sum(prefix) }

const chunkHashes = 2 << 10

// A filterBuilder collects hashes, since a filter's size follows from their number.
// It keeps them in chunks, so that growing makes no garbage.
type filterBuilder struct {
	hashes     []*[chunkHashes]uint64
	count      int
	lastPrefix []byte
	blocks     []bloom.Block
}

// add takes each key once, in order.
func (b *filterBuilder) add(key []byte, opts *FilterOptions) {
	b.addHash(opts.Hasher.Sum(key))
	if prefix := opts.Prefix.Of(key); prefix != nil && !bytes.Equal(prefix, b.lastPrefix) {
		b.addHash(prefixHash(opts.Hasher, prefix))
		b.lastPrefix = append(b.lastPrefix[:0], prefix...)
	}
}

func (b *filterBuilder) addHash(hash uint64) {
	if b.count == len(b.hashes)*chunkHashes {
		b.hashes = append(b.hashes, new([chunkHashes]uint64))
	}
	b.hashes[b.count/chunkHashes][b.count%chunkHashes] = hash
	b.count++
}

// finish returns the blocks, to be stored at offset, and their header.
func (b *filterBuilder) finish(opts *FilterOptions, s salt, offset int64) ([]byte, filterHeader) {
	h := filterHeader{keys: int64(b.count), rule: opts.Prefix, fingerprint: opts.Hasher.Fingerprint()}
	if h.fingerprint != 0 {
		h.hash = hashSipHash
	}
	h.blocks = max(1, int64(math.Ceil(float64(h.keys)*opts.BitsPerKey/bloom.BlockBits)))
	h.k = int64(bloom.BestK(float64(h.blocks) * bloom.BlockBits / float64(max(h.keys, 1))))
	if int64(len(b.blocks)) < h.blocks {
		b.blocks = bloom.Alloc(int(h.blocks + h.blocks/4))
	}
	blocks, layout := b.blocks[:h.blocks], bloom.LayoutFor(int(h.k))
	clear(blocks)
	const burst = 32 // divides chunkHashes
	for at := 0; at < b.count; at += burst {
		hashes := b.hashes[at/chunkHashes][at%chunkHashes:][:min(burst, b.count-at)]
		for _, hash := range hashes {
			prefetch.Lines(&blocks[bloom.BlockIndex(hash, uint64(h.blocks))][0], 1)
		}
		for _, hash := range hashes {
			layout.Add(&blocks[bloom.BlockIndex(hash, uint64(h.blocks))], hash)
		}
	}
	data := bloom.Bytes(blocks)
	for at := 0; at < len(data); at += pieceSize {
		h.checksums = le.AppendUint32(h.checksums, s.sum(offset+int64(at), data[at:min(at+pieceSize, len(data))]))
	}
	return data, h
}
