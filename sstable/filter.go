package sstable

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/prefetch"
)

// Verdict is what a table's filter says of a key.
type Verdict uint8

// The verdicts. Only Absent lets a read skip the table.
const (
	Unfiltered Verdict = iota // there is no filter that can answer
	Absent
	Maybe
)

// Hashes remembers one key's hashes, so that each is computed once for all tables.
// The zero value is ready for a new key.
type Hashes struct {
	sums  [2]uint64
	known [2]bool
}

// Probe is a question to a filter, which one cache line answers.
type Probe struct {
	block *bloom.Block // nil if its piece is not in memory
	hash  uint64
}

// filter is a table's filter. Its pieces live in the cache.
type filter struct {
	layout  *bloom.Layout // nil if the table has no filter that we can use
	pieces  []cache.Slot
	damaged atomic.Bool
	filterHeader
	hasher bloom.Hasher
	offset int64
}

// Locate hashes key and finds its one cache line in the filter. The caller holds a pin
// until it has asked.
func (r *Reader) Locate(key []byte, hashes *Hashes) Probe {
	f := &r.filter
	if f.layout == nil {
		return Probe{}
	}
	kind := f.hash & 1
	if !hashes.known[kind] {
		hashes.sums[kind], hashes.known[kind] = f.hasher.Sum(key), true
	}
	return Probe{f.cached(hashes.sums[kind]), hashes.sums[kind]}
}

// Prefetch starts to load the probe's cache line. A lookup does so for every table before
// it asks any, so that the misses overlap.
func (p Probe) Prefetch() {
	if p.block != nil {
		prefetch.Lines(&p.block[0], 1)
	}
}

// Ask answers a probe, reading one piece of the filter if it has to.
func (r *Reader) Ask(p Probe) Verdict {
	if p.block == nil {
		return r.loadAndAsk(p.hash)
	}
	if r.filter.layout.MayContain(p.block, p.hash) {
		return Maybe
	}
	return Absent
}

var scratchPieces = sync.Pool{New: func() any { return new([]byte) }}

func (r *Reader) loadAndAsk(hash uint64) Verdict {
	scratch := scratchPieces.Get().(*[]byte)
	defer scratchPieces.Put(scratch)
	if block := r.loadFilterBlock(hash, scratch); block != nil {
		return r.Ask(Probe{block, hash})
	}
	return Unfiltered
}

// AskRange says whether the table may have an entry in span. The filter can answer
// if all of span shares a prefix under the table's own rule.
func (r *Reader) AskRange(span base.Range) Verdict {
	prefix := r.filter.rule.OfRange(span)
	if prefix == nil || r.filter.layout == nil {
		return Unfiltered
	}
	pin, err := r.cache.Enter()
	if err != nil {
		return Unfiltered
	}
	defer pin.Leave()
	hash := prefixHash(r.filter.hasher, prefix)
	return r.Ask(Probe{r.filter.cached(hash), hash})
}

func (f *filter) cached(hash uint64) *bloom.Block {
	i := bloom.BlockIndex(hash, uint64(f.blocks))
	at := int(i % pieceBlocks * bloom.BlockSize)
	if piece := f.pieces[i/pieceBlocks].Page(at + bloom.BlockSize); piece != nil {
		return (*bloom.Block)(piece[at:])
	}
	return nil
}

// loadFilterBlock returns nil if the block cannot be had. A filter never changes an
// answer, so the table is then read without it.
func (r *Reader) loadFilterBlock(hash uint64, scratch *[]byte) *bloom.Block {
	f := &r.filter
	if f.layout == nil || f.damaged.Load() {
		return nil
	}
	if block := f.cached(hash); block != nil {
		return block
	}
	i := bloom.BlockIndex(hash, uint64(f.blocks))
	n := int(i / pieceBlocks)
	piece, err := r.cache.Load(&f.pieces[n], f.piece(n).size, scratch, func(piece []byte) error { return r.readPiece(n, piece) })
	if err != nil {
		r.filterFailed(err)
		return nil
	}
	return (*bloom.Block)(piece[i%pieceBlocks*bloom.BlockSize:])
}

func (f *filter) piece(n int) extent {
	at := int64(n) * pieceSize
	return extent{f.offset + at, int(min(pieceSize, f.blocks*bloom.BlockSize-at))}
}

func (r *Reader) readPiece(n int, piece []byte) error {
	offset := r.filter.piece(n).offset
	if err := r.file.ReadAt(piece, offset); err != nil {
		return err
	}
	if r.salt.sum(offset, piece) != le.Uint32(r.filter.checksums[n*checksumSize:]) {
		return r.corrupt(offset, "a piece of the filter fails its checksum")
	}
	return nil
}

func (r *Reader) filterFailed(err error) {
	if errors.Is(err, base.ErrCorrupt) && !r.filter.damaged.Swap(true) && r.opts.FilterDamaged != nil {
		r.opts.FilterDamaged(err)
	}
}

// openFilter reads the header of the filter whose blocks end where it begins.
func (r *Reader) openFilter(header extent) error {
	data, err := r.readSealed(header, "the filter's header")
	if err != nil {
		return err
	}
	f, d := &r.filter, base.Decoder{Rest: data}
	known := f.decode(&d)
	f.offset = header.offset - f.blocks*bloom.BlockSize
	if d.Failed || f.offset < r.dataEnd {
		return r.corrupt(header.offset, "the filter's header is malformed")
	}
	if f.hash == hashSipHash {
		f.hasher = r.opts.Keyed
	}
	if known && f.fingerprint == f.hasher.Fingerprint() && (f.hash == hashSipHash) == (f.fingerprint != 0) {
		f.layout, f.pieces = bloom.LayoutFor(int(f.k)), make([]cache.Slot, pieces(f.blocks))
	}
	return nil
}
