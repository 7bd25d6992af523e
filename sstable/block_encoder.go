package sstable

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/symbols"
)

const (
	// One block in this many is encoded in both layouts, to see which is smaller. At the
	// start, and with a new symbol table, more are.
	trialEvery = 64
	// maxSymbolTables bounds what a writer holds until Finish.
	maxSymbolTables = 255
)

// A blockEncoder decides where blocks end and how they are stored. Format 1 has only rows. With
// the default compression, format 2 has columns unless rows have lately been clearly smaller,
// as they are where a value repeats its neighbours or itself and is like no others.
type blockEncoder struct {
	compression Compression
	trailerSize int
	mayChoose   bool
	columnar    bool
	limit       int // for the size of the open block

	untilTrial, trialGap  int
	rowBytes, columnBytes int // of the trials, the older counting less

	columns    columnBuilder
	compressor symbols.Compressor
	trial      []byte

	tables     []byte // the symbol tables that blocks use, each followed by room for its trailer
	tableSizes []int
	tableKept  bool // the compressor's present table is the last of them
}

func (c *blockEncoder) reset(opts *WriterOptions) {
	c.compression, c.trailerSize = opts.Compression, trailerSize(opts.Secret != nil)
	c.mayChoose = opts.Format >= base.Format2 && opts.Compression == S2
	c.columnar, c.tableKept = false, false
	c.tables, c.tableSizes = c.tables[:0], c.tableSizes[:0]
	c.compressor.Reset()
	c.restartTrials()
	c.setLimit(0, 1)
}

func (c *blockEncoder) restartTrials() {
	c.untilTrial, c.trialGap = 0, 1
	c.rowBytes, c.columnBytes = 0, 0
}

// setLimit sizes the next block, given how the last compressed.
func (c *blockEncoder) setLimit(raw, stored int) {
	target := int64(storedBlockSize)
	if c.columnar {
		target = storedColumnsSize
	}
	c.limit = int(min(max(int64(raw)*target/int64(stored), minBlockSize), maxBlockSize))
	if c.compression == Zstd {
		c.limit = zstdBlockSize
	}
}

// fits reports whether e belongs in the open block b.
func (c *blockEncoder) fits(b *blockBuilder, e *base.Entry) bool {
	return b.fits(e, c.limit) && (!c.columnar || len(b.entries) < maxColumnEntries)
}

// observe is told of each entry.
func (c *blockEncoder) observe(e *base.Entry) {
	if c.mayChoose {
		c.compressor.Observe(e.Key, e.Value)
	}
}

// encode appends the payload and the method of b.
func (c *blockEncoder) encode(dst []byte, b *blockBuilder, fence []byte) []byte {
	at := len(dst)
	_, _, value := b.fields(0)
	choose := c.mayChoose && len(value) <= symbols.MaxValue // or else it is alone
	var raw int
	if choose && c.columnar {
		c.columns.fill(b, fence, &c.compressor)
		dst = append(c.columns.appendBlock(dst, c.keepTable()), byte(columnar))
		raw = b.size()
	} else {
		rows := b.rows()
		dst = c.compression.compress(dst, rows)
		raw = len(rows)
	}
	if choose {
		c.choose(b, fence, len(dst)-at)
	}
	c.setLimit(raw, len(dst)-at+c.trailerSize)
	return dst
}

// choose settles how the blocks after b are stored. It took size bytes.
func (c *blockEncoder) choose(b *blockBuilder, fence []byte, size int) {
	if len(c.tableSizes) < maxSymbolTables && c.compressor.Review() {
		c.tableKept = false
		c.restartTrials()
	}
	if c.untilTrial--; c.untilTrial > 0 {
		return
	}
	c.trialGap = min(2*c.trialGap, trialEvery)
	c.untilTrial = c.trialGap
	rows, columns := size, size
	if c.columnar {
		c.trial = S2.compress(c.trial[:0], b.rows())
		rows = len(c.trial)
	} else {
		c.columns.fill(b, fence, &c.compressor)
		c.trial = c.columns.appendBlock(c.trial[:0], 0)
		columns = len(c.trial)
	}
	c.rowBytes += rows - c.rowBytes/8
	c.columnBytes += columns - c.columnBytes/8
	c.columnar = c.columnBytes <= c.rowBytes+c.rowBytes/16
}

// keepTable returns what a block of c.columns says of its symbol table, which it stores if need be.
func (c *blockEncoder) keepTable() int {
	if !c.columns.encoded {
		return 0
	}
	if !c.tableKept {
		start := len(c.tables)
		c.tables = append(c.compressor.AppendTable(c.tables), make([]byte, c.trailerSize)...)
		c.tableSizes = append(c.tableSizes, len(c.tables)-start)
		c.tableKept = true
	}
	return len(c.tableSizes)
}
