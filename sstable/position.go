package sstable

import "sort"

// position is a data block's place in the index.
type position struct{ page, block int }

// ordinal returns how many blocks come before p.
func (r *Reader) ordinal(p position) int { return r.pages[p.page].before + p.block }

// positionOf undoes ordinal.
func (r *Reader) positionOf(ordinal int) position {
	n := sort.Search(len(r.pages), func(n int) bool { return r.pages[n].before > ordinal }) - 1
	return position{n, ordinal - r.pages[n].before}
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
	page, err := it.r.page(p.page, &it.scratch)
	if err != nil {
		it.tried = page.firstBlock
		return it.fail(err)
	}
	b.position, b.index = p, page
	return true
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
	pages := it.r.pages
	switch n, i := from.page, from.block+direction; {
	case i < 0:
		return n > 0 && it.refer(b, position{n - 1, pages[n-1].blocks - 1})
	case i < pages[n].blocks:
		return it.refer(b, position{n, i})
	default:
		return n+1 < len(pages) && it.refer(b, position{n + 1, 0})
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
