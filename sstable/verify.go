package sstable

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

// Region is a part of a table's file.
type Region struct {
	Kind         string // magic, data, index, padding, filter, filter header, metadata or footer
	Offset, Size int64
	// Fence is, for a data block or an index page, the least key that a search takes there.
	Fence  []byte
	Detail string // for the filter's header, what it says
}

// Layout lists the parts of the file in order. If an index page cannot be read, the
// blocks under it appear as one data region, and its error comes with the list.
func (r *Reader) Layout() (regions []Region, err error) {
	pin, err := r.cache.Enter()
	if err != nil {
		return nil, err
	}
	defer pin.Leave()
	add := func(kind string, x extent, fence []byte) {
		if x.size > 0 {
			regions = append(regions, Region{Kind: kind, Offset: x.offset, Size: int64(x.size), Fence: fence})
		}
	}
	add("magic", extent{0, len(Magic)}, nil)
	for n, info := range r.pages {
		page, pageErr := r.page(n)
		if pageErr != nil {
			end := r.dataEnd
			if err = pageErr; n+1 < len(r.pages) {
				end = r.pages[n+1].firstBlock
			}
			add("data", extent{info.firstBlock, int(end - info.firstBlock)}, r.pageFence(n))
			continue
		}
		for i := range page.blocks {
			add("data", page.block(i), slices.Concat(page.prefix, page.suffix(i)))
		}
	}
	for n, info := range r.pages {
		add("index", info.extent, r.pageFence(n))
	}
	add("padding", r.padding(), nil)
	add("filter", extent{r.padding().end(), int(r.props.FilterBytes)}, nil)
	if add("filter header", r.filterHeader, nil); r.filterHeader.size > 0 {
		regions[len(regions)-1].Detail = r.filter.describe()
	}
	add("metadata", r.meta, nil)
	add("footer", extent{r.meta.end(), footerSize}, nil)
	return regions, err
}

func (r *Reader) pageFence(n int) []byte {
	if n == 0 {
		return r.props.Bounds.Start
	}
	return r.fences.Key(n - 1)
}

// padding returns the zeros that align the filter.
func (r *Reader) padding() extent {
	start := r.dataEnd
	if n := len(r.pages); n > 0 {
		start = r.pages[n-1].end()
	}
	return extent{start, int(min(max(r.filterHeader.offset-r.props.FilterBytes-start, 0), 63))}
}

func (f *filter) describe() string {
	if f.blocks == 0 || f.damaged.Load() {
		return "damaged, or of an unknown kind"
	}
	hash, rule := "XXH64", "no prefixes"
	if f.hash == hashSipHash {
		hash = fmt.Sprintf("SipHash under the secret with fingerprint %016x", f.fingerprint)
	}
	if f.rule.Delimited {
		rule = fmt.Sprintf("prefixes through separator %d of %+q", f.rule.Count, f.rule.Separator)
	} else if f.rule.Count > 0 {
		rule = fmt.Sprintf("prefixes of %d bytes", f.rule.Count)
	}
	return fmt.Sprintf("blocked Bloom, %s, k=%d, %d blocks, %d keys, %s", hash, f.k, f.blocks, f.keys, rule)
}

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
	var entries int64
	it.Init(r, base.MaxSeq)
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		order := bytes.Compare(last.Key, e.Key)
		if entries > 0 && (order > 0 || order == 0 && last.Seq <= e.Seq) {
			return r.corrupt(it.pos.offset, "an entry is out of order")
		}
		if !r.props.Bounds.Contains(e.Key) || e.Seq > r.lastSeq() {
			return r.corrupt(it.pos.offset, "an entry is outside the table's bounds")
		}
		if entries == 0 || order != 0 {
			if err := r.verifyKey(e.Key, it.pos); err != nil {
				return err
			}
		}
		if it.at == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		last.Key, last.Seq, entries = append(last.Key[:0], e.Key...), e.Seq, entries+1
	}
	if it.err == nil && entries != r.props.Entries {
		return r.corrupt(r.meta.offset, fmt.Sprintf("%d entries, where the metadata says %d", entries, r.props.Entries))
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
	for n := range len(r.filter.checksums) / checksumSize {
		if err := r.readPiece(n, buf[:r.filter.piece(n).size]); err != nil {
			return err
		}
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
