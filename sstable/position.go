package sstable

import "sort"

// position is a data block's place in the index.
type position struct{ page, block int }

// ordinal returns how many blocks come before p.
func (r *Reader) ordinal(p position) int { return int(r.pages[p.page].before) + p.block }

// positionOf undoes ordinal.
func (r *Reader) positionOf(ordinal int) position {
	n := sort.Search(len(r.pages), func(n int) bool { return int(r.pages[n].before) > ordinal }) - 1
	return position{n, ordinal - int(r.pages[n].before)}
}

// A blockRef is a position with its index page. It is good while the iterator that set it
// holds a pin and sets no other. The methods that set one return false if there is no
// such block, or after an error.
type blockRef struct {
	position
	index indexPage
}

func (b *blockRef) kind() blockKind { return b.index.kind(b.block) }

func (b *blockRef) compareFence(key []byte) int { return b.index.compareFence(b.block, key) }

// excludes reports whether the index shows that the block does not have key's newest version.
func (b *blockRef) excludes(key []byte) bool {
	kind := b.kind()
	return kind == largeOlder || kind == largeNewest && b.compareFence(key) != 0
}

// refer sets b to the block at p.
func (it *Iterator) refer(b *blockRef, p position) bool {
	data := it.r.cachedPage(p.page)
	if data == nil {
		if data = it.loadPage(p.page); data == nil {
			return false
		}
	}
	b.position = p
	it.r.setPage(&b.index, p.page, data)
	return true
}

// loadPage returns an index page that is not in the cache, or nil after an error. If the cache
// does not take the page, as it never does from a closed reader, a scan still reads it only once.
func (it *Iterator) loadPage(n int) []byte {
	info := &it.r.pages[n]
	if it.inScratch == info {
		return it.scratch[:info.size]
	}
	it.inScratch = nil
	data, err := it.r.loadPage(n, &it.scratch)
	if err != nil {
		it.tried = info.firstBlock
		it.fail(err)
		return nil
	}
	if len(it.scratch) > 0 && &it.scratch[0] == &data[0] {
		it.inScratch = info
	}
	return data
}

// locate sets b to the last block whose fence is at or below key, or else the first.
func (it *Iterator) locate(b *blockRef, key []byte) bool {
	if len(it.r.pages) == 0 || !it.refer(b, position{page: it.r.fences.Part(key)}) {
		return false
	}
	b.block = b.index.search(key)
	return true
}

// step sets b to the block that comes next to from in a direction.
func (it *Iterator) step(b *blockRef, from position, direction int) bool {
	switch n, i := from.page, from.block+direction; {
	case i < 0:
		return n > 0 && it.refer(b, position{n - 1, it.r.blocksIn(n-1) - 1})
	case i < it.r.blocksIn(n):
		return it.refer(b, position{n, i})
	default:
		return n+1 < len(it.r.pages) && it.refer(b, position{n + 1, 0})
	}
}

// relocate is locate for a key that cannot lie on the far side of b, seen from the direction
// of travel. It checks that, so that no walk can go round in circles.
func (it *Iterator) relocate(b *blockRef, key []byte, direction int) bool {
	from := it.r.ordinal(b.position)
	if !it.locate(b, key) {
		return false
	}
	if (it.r.ordinal(b.position)-from)*direction < 0 {
		return it.fail(it.r.corrupt(b.index.offset, "the index is out of order"))
	}
	return true
}
