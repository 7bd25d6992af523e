package sstable

import "github.com/winnow/winnow/internal/base"

// InitScan is Init for a scan. The iterator then gives each key once, in either direction:
// its newest version at or below seq.
//
// So that a scan pays nothing for what lies beyond its end, no move loops over invisible entries
// or decodes a block that may not be needed. It returns a placeholder instead: a deletion with
// the sequence number base.MaxSeq, whose key is a bound in the direction of travel. No later
// entry comes before that key, and one may equal it. The caller passes over a placeholder with
// Next or Prev once it needs what lies there. Placeholders keep the order of keys, and respect
// the key of a seek, like any other entry. Only a forward scan that has run through several blocks
// goes straight on into the next, since that wastes less than a placeholder for each would.
func (it *Iterator) InitScan(r *Reader, seq uint64) {
	it.Init(r, seq)
	it.scan.on, it.scan.versions = true, r.props.OldVersions > 0
	it.scan.bound.Seq, it.scan.bound.Expiry = base.MaxSeq, base.Never
}

// scanState is what an iterator needs after InitScan.
type scanState struct {
	on       bool
	versions bool // some key has several
	stage    scanStage
	crossed  int        // blocks that it has gone forward into since the seek
	ahead    position   // the block to load next
	bound    base.Entry // the placeholder
}

// goOnAfter is how many blocks a scan must have gone into before it loads the next unasked.
const goOnAfter = 2

// A scanStage says how a scan goes on from the entry that it last returned.
type scanStage uint8

const (
	inBlock          scanStage = iota // from it.at
	inBlockWithBound                  // likewise, and ahead and bound are set for the block's end, which saves a pin
	inBlockGoingOn                    // from it.at, and then into the block ahead with no placeholder
	beforeBlock                       // by loading the block ahead
	beforeVersions                    // by searching later blocks for a version of it.key
	afterVersions                     // by seeking past it.key
)

func (it *Iterator) placeholder(key []byte) *base.Entry {
	it.scan.bound.Key = append(it.scan.bound.Key[:0], key...)
	return &it.scan.bound
}

// hide turns the present entry into a placeholder.
func (it *Iterator) hide() *base.Entry {
	it.entry = base.Entry{Key: it.entry.Key, Seq: base.MaxSeq, Expiry: base.Never}
	return &it.entry
}

// boundAtFence makes b's fence the key of the placeholder, and returns that key.
func (it *Iterator) boundAtFence(b *blockRef) []byte {
	it.scan.bound.Key = b.index.appendFence(it.scan.bound.Key[:0], b.block)
	return it.scan.bound.Key
}

// stopBefore returns the placeholder, and leaves b for the next move in a direction to load.
func (it *Iterator) stopBefore(b *blockRef, direction int) *base.Entry {
	it.scan.stage, it.scan.ahead = beforeBlock, b.position
	it.at = max(direction, 0) * it.block.len()
	return &it.scan.bound
}

// cutZero returns the key whose successor is key, and true, or else key itself.
func cutZero(key []byte) ([]byte, bool) {
	if n := len(key) - 1; n >= 0 && key[n] == 0 {
		return key[:n], true
	}
	return key, false
}

// scanSeek calls seek under a pin, which the methods below need unless they take one.
func (it *Iterator) scanSeek(seek func() *base.Entry) (e *base.Entry) {
	it.err = nil
	it.scan.stage, it.scan.crossed = inBlock, 0
	it.pinned(func() bool { e = seek(); return true })
	return e
}

func (it *Iterator) scanGE(key []byte) *base.Entry {
	var b blockRef
	switch {
	case !it.locate(&b, key):
		return nil
	case b.position == position{} && b.compareFence(key) > 0:
		it.boundAtFence(&b)
		return it.stopBefore(&b, +1)
	case it.r.hasLarge && b.excludes(key):
		return it.leaveForward(b.position)
	case !it.load(&b, false):
		return nil
	}
	return it.arriveAtOrAbove(key)
}

func (it *Iterator) arriveAtOrAbove(key []byte) *base.Entry {
	if it.at = it.block.search(key); it.at == it.block.len() {
		return it.leaveForward(it.pos)
	}
	return it.arrive()
}

// leaveForward stops before the first block after from that may have another key.
func (it *Iterator) leaveForward(from position) *base.Entry {
	for b := (blockRef{}); it.step(&b, from, +1); from = b.position {
		fence := it.boundAtFence(&b)
		if !it.scan.versions {
			return it.stopBefore(&b, +1)
		}
		// Of the blocks that go on with one key, only the last can have others.
		if _, successor := cutZero(fence); successor && !it.relocate(&b, fence, +1) {
			break
		}
		if b.kind() != largeOlder {
			return it.stopBefore(&b, +1)
		}
	}
	return nil
}

// crossForward is Next at the end of a block, or before one. It takes a pin if it needs one.
func (it *Iterator) crossForward() *base.Entry {
	if it.scan.stage == inBlockWithBound {
		it.scan.stage = beforeBlock
		return &it.scan.bound
	}
	pin, err := it.r.cache.Enter()
	if err != nil {
		it.fail(err)
		return nil
	}
	defer pin.Leave()
	if it.scan.stage == inBlock {
		return it.leaveForward(it.pos)
	}
	var b blockRef
	unasked := it.scan.stage == inBlockGoingOn
	if !it.loadAhead(&b) {
		if unasked && b.index.blocks > 0 { // the error must wait until the scan needs this block
			it.err = nil
			it.boundAtFence(&b)
			return it.stopBefore(&b, +1)
		}
		return nil
	}
	if it.scan.versions {
		return it.arriveAtOrAbove(it.scan.bound.Key)
	}
	it.scan.crossed++
	if b.block++; b.block < b.index.blocks {
		it.scan.stage, it.scan.ahead = inBlockGoingOn, b.position
		if it.scan.crossed < goOnAfter || it.r.hasLarge && b.kind() != ordinary {
			it.boundAtFence(&b)
			it.scan.stage = inBlockWithBound
		}
	}
	it.at = 0
	return it.arrive()
}

func (it *Iterator) loadAhead(b *blockRef) bool {
	it.scan.stage = inBlock
	return it.refer(b, it.scan.ahead) && it.load(b, true)
}

func (it *Iterator) scanLT(key []byte) *base.Entry {
	var b blockRef
	below, _ := cutZero(key)
	if !it.locate(&b, below) || b.compareFence(key) >= 0 && !it.step(&b, b.position, -1) {
		return nil
	}
	if it.r.hasLarge && b.kind() != ordinary {
		return it.stopBeforeLarge(&b)
	}
	if !it.load(&b, false) {
		return nil
	}
	if it.at = it.block.search(key) - 1; it.at < 0 {
		return it.leaveBackward()
	}
	return it.arriveBackward()
}

func (it *Iterator) scanLast() *base.Entry {
	var b blockRef
	switch {
	case !it.step(&b, position{page: len(it.r.pages)}, -1):
		return nil
	case it.r.hasLarge && b.kind() != ordinary:
		return it.stopBeforeLarge(&b)
	case !it.load(&b, true):
		return nil
	}
	it.at = it.block.len() - 1
	return it.arriveBackward()
}

// stopBeforeLarge stops, going backward, at the key of the large value in b.
func (it *Iterator) stopBeforeLarge(b *blockRef) *base.Entry {
	fence := it.boundAtFence(b)
	if b.kind() == largeOlder {
		it.scan.bound.Key, _ = cutZero(fence)
		if !it.relocate(b, it.scan.bound.Key, -1) {
			return nil
		}
	}
	return it.stopBefore(b, -1)
}

// leaveBackward stops before the block that precedes the present one.
func (it *Iterator) leaveBackward() *base.Entry {
	var b blockRef
	if !it.refer(&b, it.pos) {
		return nil
	}
	it.scan.bound.Key, _ = cutZero(it.boundAtFence(&b))
	switch {
	case !it.step(&b, it.pos, -1):
		return nil
	case it.r.hasLarge && b.kind() != ordinary:
		return it.stopBeforeLarge(&b)
	}
	return it.stopBefore(&b, -1)
}

// crossBackward is Prev at the start of a block, or before one. It takes a pin if it needs one.
func (it *Iterator) crossBackward() *base.Entry {
	if it.scan.stage == inBlockWithBound {
		it.scan.stage = beforeBlock
		return &it.scan.bound
	}
	pin, err := it.r.cache.Enter()
	if err != nil {
		it.fail(err)
		return nil
	}
	defer pin.Leave()
	if it.scan.stage == inBlock {
		return it.leaveBackward()
	}
	var b blockRef
	if !it.loadAhead(&b) {
		return nil
	}
	if !it.scan.versions && b.block > 0 && b.index.kind(b.block-1) == ordinary {
		it.scan.bound.Key, _ = cutZero(it.boundAtFence(&b))
		it.scan.stage, it.scan.ahead = inBlockWithBound, position{b.page, b.block - 1}
	}
	it.at = it.block.len() - 1
	return it.arriveBackward()
}

// arriveBackward is arrive for any version of a key. It takes a pin if it needs one.
func (it *Iterator) arriveBackward() *base.Entry {
	if !it.scan.versions {
		return it.arrive()
	}
	if it.at = it.block.firstVersion(it.at); it.at > 0 {
		return it.arrive()
	}
	b := blockRef{position: it.pos}
	if !it.read() || !it.pinned(func() bool { return it.relocate(&b, it.entry.Key, -1) }) {
		return nil
	}
	if b.position == it.pos {
		return it.arrive()
	}
	it.placeholder(it.entry.Key) // its newest version ends an earlier block
	return it.stopBefore(&b, -1)
}

// arrive returns what a scan sees of the key whose newest version is at it.at.
// It takes a pin if it needs one.
func (it *Iterator) arrive() *base.Entry {
	switch {
	case !it.read():
		return nil
	case it.entry.Seq <= it.seq:
		return &it.entry
	case !it.scan.versions:
		return it.hide()
	}
	it.key = append(it.key[:0], it.entry.Key...)
	e, settled := it.versionInBlock()
	if !settled && it.pinned(func() bool { return it.laterBlocks() > 0 }) {
		it.scan.stage = beforeVersions
	}
	if e != nil || it.err != nil {
		return e
	}
	return it.placeholder(it.key)
}

// searchVersions goes on from beforeVersions, and reports whether the move ends with e. It takes a pin.
func (it *Iterator) searchVersions() (e *base.Entry, done bool) {
	it.scan.stage = afterVersions
	it.pinned(func() bool { e = it.versionInLaterBlocks(); return true })
	return e, e != nil || it.err != nil
}

// nextKey is Next in a table with old versions.
func (it *Iterator) nextKey() *base.Entry {
	switch it.scan.stage {
	case inBlock:
		if it.at = it.block.afterVersions(it.at); it.at < it.block.len() {
			return it.arrive()
		}
	case beforeVersions:
		if e, done := it.searchVersions(); done {
			return e
		}
		fallthrough
	case afterVersions:
		it.key = append(it.key, 0)
		return it.SeekGE(it.key)
	case beforeBlock, inBlockWithBound:
	}
	return it.crossForward()
}

// prevKey is Prev in a table with old versions.
func (it *Iterator) prevKey() *base.Entry {
	switch it.scan.stage {
	case inBlock:
		if it.at = it.block.firstVersion(it.at) - 1; it.at >= 0 {
			return it.arriveBackward()
		}
	case beforeVersions:
		if e, done := it.searchVersions(); done {
			return e
		}
		fallthrough
	case afterVersions:
		return it.SeekLT(it.key)
	case beforeBlock, inBlockWithBound:
	}
	return it.crossBackward()
}
