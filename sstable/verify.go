package sstable

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/winnow/winnow/internal/base"
)

// Verify checks every byte of the table, the order of its entries, and that the index
// finds and the filter passes every key. It trusts what the reader has cached, so the
// reader should be new.
func (r *Reader) Verify(ctx context.Context) error {
	if err := r.verifyBytes(0, []byte(Magic)); err != nil {
		return err
	}
	if err := r.verifyFilter(); err != nil {
		return err
	}
	for n := range r.symbolTables {
		if _, err := r.symbolTable(n); err != nil {
			return err
		}
	}
	if len(r.profile) > 0 {
		if _, err := r.decodeProfile(); err != nil {
			return err
		}
	}
	for span := range r.tombstones.All() {
		if !r.props.Bounds.Covers(span.Range) || span.Seq > r.lastSeq() {
			return r.corrupt(r.meta.offset, "a range deletion is outside the table's bounds")
		}
	}
	return r.verifyEntries(ctx)
}

func (r *Reader) lastSeq() uint64 { return r.opts.BaseSeq + uint64(r.props.MaxSeq) }

func (r *Reader) verifyEntries(ctx context.Context) error {
	var it Iterator
	var last base.Entry
	var entries, keys int64
	it.Init(r, base.MaxSeq)
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		order := bytes.Compare(last.Key, e.Key)
		if entries > 0 && (order > 0 || order == 0 && last.Seq <= e.Seq) {
			return r.corrupt(it.offset, "an entry is out of order")
		}
		if !r.props.Bounds.Contains(e.Key) || e.Seq > r.lastSeq() {
			return r.corrupt(it.offset, "an entry is outside the table's bounds")
		}
		if c := &it.block.columns; it.block.columnar && it.at > 0 && c.at(&c.shared, it.at) != uint64(base.SharedLen(last.Key, e.Key)) {
			return r.corrupt(it.offset, "a key shares more with the one before than its block says")
		}
		if entries == 0 || order != 0 {
			keys++
			if err := r.verifyKey(e.Key, it.pos); err != nil {
				return err
			}
		}
		if it.at == 0 {
			if err := cmp.Or(context.Cause(ctx), r.verifyBlock(&it, entries == 0 || order != 0)); err != nil {
				return err
			}
		}
		last.Key, last.Seq = append(last.Key[:0], e.Key...), e.Seq
		entries++
	}
	// Scans rely on the count of old versions to be zero only if there is none.
	if p := &r.props; it.err == nil && (entries != p.Entries || keys != p.Entries-p.OldVersions) {
		return r.corrupt(r.meta.offset, fmt.Sprintf("%d entries of %d keys, where the metadata says %d of %d",
			entries, keys, p.Entries, p.Entries-p.OldVersions))
	}
	return it.err
}

func (r *Reader) verifyBytes(offset int64, want []byte) error {
	got := make([]byte, len(want))
	if err := r.file.ReadAt(got, offset); err != nil {
		return err
	}
	if !bytes.Equal(got, want) {
		return r.corrupt(offset, "constant bytes have changed")
	}
	return nil
}

func (r *Reader) verifyFilter() error {
	buf := make([]byte, pieceSize)
	if err := r.verifyBytes(r.padding().offset, buf[:r.padding().size]); err != nil {
		return err
	}
	if r.filter.damaged.Load() {
		return r.corrupt(r.filterHeader.offset, "the filter is damaged")
	}
	for n := range len(r.filter.trailers) / r.trailerSize {
		if err := r.readPiece(n, buf[:r.filter.piece(n).size]); err != nil {
			return err
		}
	}
	return nil
}

// verifyBlock checks what the index says of the block on whose first entry it stands.
func (r *Reader) verifyBlock(it *Iterator, newest bool) error {
	pin, err := r.cache.Enter()
	if err != nil {
		return err
	}
	defer pin.Leave()
	page, err := r.page(it.pos.page)
	if err != nil {
		return err
	}
	large, fence := largeNewest, it.entry.Key
	if !newest {
		large, fence = largeOlder, base.Successor(fence)
	}
	kind, exact := page.kind(it.pos.block), page.compareFence(it.pos.block, fence) == 0
	switch {
	case page.head(it.pos.block) != uint32(base.Head(page.suffix(it.pos.block))>>32):
		return r.corrupt(page.offset, "a head in the index does not match its fence")
	case page.blobBytesBefore(page.blocks) != r.blobBytesUnder(it.pos.page):
		return r.corrupt(page.offset, "the index and the directory disagree about the size of blobs")
	case !newest && !exact:
		return r.corrupt(page.offset, "the index does not lead to an old version")
	case kind != ordinary && (kind != large || !exact || it.block.len() != 1):
		return r.corrupt(page.offset, "the index is wrong about a large value")
	}
	return nil
}

func (r *Reader) verifyKey(key []byte, pos position) error {
	pin, err := r.cache.Enter()
	if err != nil {
		return err
	}
	defer pin.Leave()
	page, err := r.page(pos.page)
	if err != nil {
		return err
	}
	if r.fences.Part(key) != pos.page || page.search(key) != pos.block {
		return r.corrupt(page.offset, "the index does not lead to a key")
	}
	if r.Ask(r.Locate(key, new(Hashes))) == Absent || r.AskRange(base.Range{Start: key, End: key}) == Absent {
		return r.corrupt(r.filter.offset, "the filter rejects a key")
	}
	return nil
}
