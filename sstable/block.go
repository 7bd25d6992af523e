package sstable

// A block is a loaded data block, in either of two layouts. Its entries ascend by key, and
// within a key go from newest to oldest.
type block struct {
	count    int // 0 if none is loaded
	columnar bool
	rows     rowBlock
	columns  columnBlock
}

func (b *block) len() int { return b.count }

// search returns the first entry at or above key, which may be b.len().
func (b *block) search(key []byte) int {
	if b.columnar {
		return b.columns.search(key)
	}
	return b.rows.search(key)
}

// firstVersion returns the first entry that has the key of entry i.
func (b *block) firstVersion(i int) int {
	if b.columnar {
		return b.columns.firstVersion(i)
	}
	return b.rows.firstVersion(i)
}

// afterVersions returns the first entry after i that has another key, which may be b.len().
func (b *block) afterVersions(i int) int {
	if b.columnar {
		return b.columns.afterVersions(i)
	}
	return b.rows.afterVersions(i)
}

// release lets go of the block's bytes, and keeps the buffers for keys.
func (b *block) release() {
	b.count, b.rows = 0, rowBlock{}
	b.columns.data, b.columns.suffixes, b.columns.values = nil, nil, nil
}
