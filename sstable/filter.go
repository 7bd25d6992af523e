package sstable

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/prefetch"
	"github.com/winnow/winnow/internal/ribbon"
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

// Probe is a question to a filter, which one cache line answers, or a few in a dense filter.
type Probe struct {
	block *bloom.Block // nil if its piece is not in memory, or the filter is dense
	hash  uint64
}

// filter is a table's filter. Its pieces live in the cache.
type filter struct {
	layout  *bloom.Layout // nil unless it is a Bloom filter that we can use
	pieces  []cache.Slot  // nil if the table has no filter that we can use
	damaged atomic.Bool
	hasher  bloom.Hasher
	filterHeader
	offset int64
}

// Locate hashes key and finds its one cache line in the filter. The caller holds a pin
// until it has asked.
func (r *Reader) Locate(key []byte, hashes *Hashes) Probe {
	f := &r.filter
	if f.pieces == nil {
		return Probe{}
	}
	kind := f.hash & 1
	if !hashes.known[kind] {
		hashes.sums[kind], hashes.known[kind] = f.hasher.Sum(key), true
	}
	hash := hashes.sums[kind]
	if f.layout == nil {
		f.prefetchDense(hash)
		return Probe{hash: hash}
	}
	return Probe{f.cached(hash), hash}
}

func (f *filter) cached(hash uint64) *bloom.Block {
	i := bloom.BlockIndex(hash, uint64(f.blocks))
	at := int(i % pieceBlocks * bloom.BlockSize)
	if piece := f.pieces[i/pieceBlocks].Page(at + bloom.BlockSize); piece != nil {
		return (*bloom.Block)(piece[at:])
	}
	return nil
}

func (f *filter) prefetchDense(hash uint64) {
	n, x := ribbon.Split(hash, len(f.dense.shapes))
	if piece := f.pieces[n].Page(f.dense.size); piece != nil {
		prefetch.Lines(&piece[f.dense.shapes[n].Offset(x)], 3)
	}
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
		return r.askHash(p.hash)
	}
	return verdictOf(r.filter.layout.MayContain(p.block, p.hash))
}

func verdictOf(passes bool) Verdict {
	if passes {
		return Maybe
	}
	return Absent
}

func (r *Reader) askHash(hash uint64) Verdict {
	f := &r.filter
	if f.pieces == nil {
		return Unfiltered
	}
	if f.layout == nil {
		return r.askRibbons(&f.dense, hash)
	}
	if block := f.cached(hash); block != nil {
		return verdictOf(f.layout.MayContain(block, hash))
	}
	i := bloom.BlockIndex(hash, uint64(f.blocks))
	return r.loadAndAsk(int(i/pieceBlocks), func(piece []byte) bool {
		return f.layout.MayContain((*bloom.Block)(piece[i%pieceBlocks*bloom.BlockSize:]), hash)
	})
}

func (r *Reader) askRibbons(in *ribbons, hash uint64) Verdict {
	n, x := ribbon.Split(hash, len(in.shapes))
	shape := in.shapes[n]
	if piece := r.filter.pieces[in.first+n].Page(in.size); piece != nil {
		return verdictOf(shape.MayContain(piece, x))
	}
	return r.loadAndAsk(in.first+n, func(piece []byte) bool { return shape.MayContain(piece, x) })
}

// AskRange says whether the table may have an entry in span. The filter can answer if all of span
// shares a prefix under a rule of the table's: the user's, or one that it chose for those keys.
func (r *Reader) AskRange(span base.Range) Verdict {
	if r.filter.pieces == nil {
		return Unfiltered
	}
	verdict := r.askPrefixes(span)
	if verdict == Unfiltered {
		return r.askCarried(span)
	}
	return verdict
}

// askCarried answers for a span from one number to the next where that carries, as from 01FF to
// 0200. Besides the keys that begin with 01FF it has only 02, which the filter of keys knows.
func (r *Reader) askCarried(span base.Range) Verdict {
	const maxZeros = 8
	end := bytes.TrimRight(span.End, "\x00")
	if zeros := len(span.End) - len(end); zeros == 0 || zeros > maxZeros || bytes.Compare(span.Start, end) >= 0 {
		return Unfiltered
	}
	verdict := r.askPrefixes(base.Range{Start: span.Start, End: end})
	for n := len(end); n < len(span.End) && verdict == Absent; n++ {
		verdict = r.pinAndAsk(r.filter.hasher.Sum(span.End[:n]), false)
	}
	return verdict
}

func (r *Reader) askPrefixes(span base.Range) Verdict {
	f := &r.filter
	if prefix := f.rule.OfRange(span); prefix != nil {
		return r.pinAndAsk(prefixHash(f.hasher, prefix), false)
	}
	verdict := Unfiltered
	for prefix := range f.regions.All(span) {
		if verdict = r.pinAndAsk(prefixHash(f.hasher, prefix), true); verdict != Maybe {
			break
		}
	}
	return verdict
}

// PrefixRules returns the rules that the table chose for the keys around key. The caller must not change them.
func (r *Reader) PrefixRules(key []byte) []base.PrefixRule { return r.filter.regions.At(key) }

// pinAndAsk asks the filter of automatic prefixes, or else that of keys, for a caller that holds no pin.
func (r *Reader) pinAndAsk(hash uint64, automatic bool) Verdict {
	pin, err := r.cache.Enter()
	if err != nil {
		return Unfiltered
	}
	defer pin.Leave()
	if automatic {
		return r.askRibbons(&r.filter.prefixes, hash)
	}
	return r.askHash(hash)
}

var scratchPieces = sync.Pool{New: func() any { return new([]byte) }}

// loadAndAsk returns Unfiltered if piece n cannot be had. A filter never changes an answer, so
// the table is then read without it.
func (r *Reader) loadAndAsk(n int, passes func(piece []byte) bool) Verdict {
	f := &r.filter
	if f.damaged.Load() {
		return Unfiltered
	}
	scratch := scratchPieces.Get().(*[]byte)
	defer scratchPieces.Put(scratch)
	piece, err := r.cache.Load(&f.pieces[n], f.piece(n).size, scratch, func(piece []byte) error { return r.readPiece(n, piece) })
	if err != nil {
		r.filterFailed(err)
		return Unfiltered
	}
	return verdictOf(passes(piece))
}

func (f *filter) piece(n int) extent { return f.filterHeader.piece(f.offset, n) }

func (r *Reader) readPiece(n int, piece []byte) error {
	offset := r.filter.piece(n).offset
	if err := r.file.ReadAt(piece, offset); err != nil {
		return err
	}
	if !r.unsealer.unsealPiece(piece, r.filter.trailers[n*r.trailerSize:][:r.trailerSize], offset) {
		return r.corrupt(offset, "a piece of the filter fails its checksum")
	}
	return nil
}

func (r *Reader) filterFailed(err error) {
	if errors.Is(err, base.ErrCorrupt) && !r.filter.damaged.Swap(true) && r.opts.FilterDamaged != nil {
		r.opts.FilterDamaged(err)
	}
}

// openFilter reads the header of the filter whose pieces end where it begins.
func (r *Reader) openFilter(header extent) error {
	data, err := r.readSealed(header, "the filter's header")
	if err != nil {
		return err
	}
	f, d := &r.filter, base.Decoder{Rest: data}
	known := f.decode(&d, r.trailerSize)
	f.offset = header.offset - f.keyBytes() - f.prefixes.bytes()
	if d.Failed || f.offset < r.dataEnd {
		return r.corrupt(header.offset, "the filter's header is malformed")
	}
	if f.hash == hashSipHash {
		f.hasher = r.opts.Keyed
	}
	if known && f.fingerprint == f.hasher.Fingerprint() && (f.hash == hashSipHash) == (f.fingerprint != 0) {
		f.layout = bloom.LayoutFor(int(f.k))
		f.pieces = make([]cache.Slot, f.pieceCount())
	}
	return nil
}

func (f *filter) describe() string {
	if f.keyBytes() == 0 || f.damaged.Load() {
		return "damaged, or of an unknown kind"
	}
	return f.filterHeader.describe()
}
