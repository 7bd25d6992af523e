package sstable

import (
	"bytes"
	"sort"

	"github.com/winnow/winnow/internal/base"
)

// A key has a version for each open snapshot. They lie side by side from newest to oldest,
// so the one that a read sees is found by binary search: in the block with the newest, and
// then over the blocks whose fence is the key's successor.

// endsSearch moves to entry i, and reports whether it is visible or has a key other than it.key.
// After an error every entry ends the search.
func (it *Iterator) endsSearch(i int) bool {
	it.at = i
	return it.err != nil || !it.read() || it.entry.Seq <= it.seq || !bytes.Equal(it.entry.Key, it.key)
}

// versionInBlock searches the entries after it.at for the newest visible version of it.key, and
// stops on that or else on the oldest. It is not settled if a later block may have the version.
func (it *Iterator) versionInBlock() (e *base.Entry, settled bool) {
	i, end := it.at+1, it.block.len()
	if i < end && !it.endsSearch(i) { // most keys have few versions
		i += 1 + sort.Search(end-i-1, func(j int) bool { return it.endsSearch(i + 1 + j) })
	}
	if i < end && it.at != i {
		it.endsSearch(i)
	}
	if it.err == nil && i < end && bytes.Equal(it.entry.Key, it.key) {
		return &it.entry, true
	}
	it.at = i - 1
	return nil, i < end || it.err != nil
}

// laterBlocks returns how many blocks after the present one may have versions of it.key.
// The caller holds a pin.
func (it *Iterator) laterBlocks() int {
	var b blockRef
	it.key = append(it.key, 0)
	found := it.locate(&b, it.key)
	it.key = it.key[:len(it.key)-1]
	if !found {
		return 0
	}
	n := it.r.ordinal(b.position) - it.r.ordinal(it.pos)
	if b.kind() == largeNewest { // of the successor itself
		n--
	}
	return max(n, 0)
}

// versionInLaterBlocks goes on where versionInBlock was not settled. The caller holds a pin.
func (it *Iterator) versionInLaterBlocks() *base.Entry {
	first, n := it.r.ordinal(it.pos)+1, it.laterBlocks()
	load := func(i int) bool {
		var b blockRef
		return it.err == nil && it.refer(&b, it.r.positionOf(first+i)) && it.load(&b, false)
	}
	i := sort.Search(n, func(i int) bool { return !load(i) || it.endsSearch(it.block.len()-1) })
	if i == n || !load(i) {
		return nil
	}
	it.at = -1
	e, _ := it.versionInBlock()
	return e
}
