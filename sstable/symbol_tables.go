package sstable

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/symbols"
)

// An iterator uses a symbol table without a pin, so the cache must never recycle its page.
const _ = uint(symbols.MinTableSize - cache.MaxRecycled - 1)

// decodeSymbolTables reads where the symbol tables are. They lie from offset to at most limit.
func decodeSymbolTables(d *base.Decoder, offset, limit int64, trailerSize int) []extent {
	tables := make([]extent, d.UpTo(maxSymbolTables))
	for i := range tables {
		tables[i] = extent{offset, int(d.UpTo(min(limit-offset, int64(symbols.MaxTableSize+trailerSize))))}
		if offset = tables[i].end(); tables[i].size < symbols.MinTableSize+trailerSize {
			d.Fail()
		}
	}
	return tables
}

// symbolTable returns symbol table n, from the cache if it is there.
func (r *Reader) symbolTable(n int) (symbols.Table, error) {
	x := r.symbolTables[n]
	size := x.size - r.trailerSize
	if table := r.symbolSlots[n].Page(size); table != nil {
		return table, nil
	}
	pin, err := r.cache.Enter()
	if err != nil {
		return nil, err
	}
	defer pin.Leave()
	data, err := r.cache.Load(&r.symbolSlots[n], x.size, nil, func(data []byte) error {
		if err := r.read(data, x.offset); err != nil {
			return err
		}
		if !symbols.Table(r.unsealer.unseal(data, x.offset)).Valid() {
			return r.corrupt(x.offset, "a symbol table fails its checks")
		}
		return nil
	})
	return data[:size], err
}

// A valueDecoder is what an iterator needs to decode values.
type valueDecoder struct {
	table  symbols.Table
	number int // as a block names the table, or 0
	buffer *symbols.Buffer
}

// findSymbols gets ready to decode the values of the present block.
func (it *Iterator) findSymbols() bool {
	d := &it.values
	if number := it.block.columns.table; number != d.number || number == 0 {
		if number == 0 || number > len(it.r.symbolTables) {
			return it.malformed(it.offset)
		}
		table, err := it.r.symbolTable(number - 1)
		if err != nil {
			return it.fail(err)
		}
		d.table, d.number = table, number
		if d.buffer == nil {
			d.buffer = new(symbols.Buffer)
		}
	}
	return true
}

// decodeValue replaces the codes in it.entry with the value.
func (it *Iterator) decodeValue() bool {
	d := &it.values
	value, ok := d.table.Decode(d.buffer, it.entry.Key, it.entry.Value)
	it.entry.Value = value
	it.Reads.Decoded += int64(len(value))
	return ok || it.malformed(it.offset)
}
