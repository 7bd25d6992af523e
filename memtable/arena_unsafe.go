package memtable

import (
	"sync/atomic"
	"unsafe"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/prefetch"
)

// An arena is chunks of plain words, which the collector need not scan. Records are
// laid over them, each starting on a word:
//
//	node       newest (4) | keyspace's mark and key length (4) | key
//	version    trailer (8) | older (4) | value length (4) | [expiry (8)] | value
//	overwrite  node (4) | previous (4)
//	shortcut   parent (4) | jump (4) | length (4) | unused (4)
//	large      node (4) | version (4) | previous (4) | unused (4)
//
// A key's first version follows its node. Each later one follows an overwrite, and a few
// of those follow a shortcut. Only node.newest changes once published.
type arena [][]uint64

// A ref is a chunk's number and a word in it. Chunk 0 is never used, so 0 is no record.
type ref uint32

const (
	wordBits     = 17
	maxChunkSize = 8 << wordBits
	keyLenMask   = 1<<keyLenBits - 1
)

type node struct {
	newest atomic.Uint32
	keyLen uint32
}

type version struct {
	trailer  uint64
	older    ref
	valueLen uint32
}

// An overwrite is a link in the list of all versions but their keys' first, from newest to oldest.
type overwrite struct {
	node     ref
	previous ref // a version
}

// A shortcut leads from a version to older ones of its key that have shortcuts too.
type shortcut struct {
	parent, jump ref
	length       uint32 // how many parents away jump is
}

// A large is a link in the list of a table's large versions.
type large struct{ node, version, previous ref }

const (
	overwriteWords = 1
	shortcutWords  = 2
	largeWords     = 2
)

func (a arena) at(r ref) unsafe.Pointer { return unsafe.Pointer(&a[r>>wordBits][r&(1<<wordBits-1)]) }
func (a arena) node(r ref) *node        { return (*node)(a.at(r)) }
func (a arena) version(r ref) *version  { return (*version)(a.at(r)) }

func (a arena) large(r ref) *large { return (*large)(a.at(r)) }

func (a arena) overwrite(version ref) *overwrite { return (*overwrite)(a.at(version - overwriteWords)) }

func (a arena) shortcut(version ref) *shortcut {
	return (*shortcut)(a.at(version - overwriteWords - shortcutWords))
}

func (a arena) firstVersion(node ref) *version {
	return a.version(node + ref(nodeWords(a.node(node).key())))
}

// bytesAt never forms a pointer past the end of a chunk, which an empty slice could.
func bytesAt(p unsafe.Pointer, offset int, n uint32) []byte {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(p, offset)), n)
}

func (n *node) key() []byte { return bytesAt(unsafe.Pointer(n), 8, n.keyLen&keyLenMask) }

func (v *version) seq() uint64 { return v.trailer >> base.TagBits }

func (v *version) expiry() *int64 { return (*int64)(unsafe.Add(unsafe.Pointer(v), 16)) }

// value relies on TagExpires being 8, the size of an expiry.
func (v *version) value() []byte {
	return bytesAt(unsafe.Pointer(v), 16+int(v.trailer&base.TagExpires), v.valueLen)
}

// read sets all of e but its key.
func (v *version) read(e *base.Entry) {
	e.Seq = v.seq()
	e.Kind = base.Kind(v.trailer & base.TagKind)
	e.Value = v.value()
	e.Expiry = base.Never
	if v.trailer&base.TagExpires != 0 {
		e.Expiry = *v.expiry()
	}
}

func (v *version) write(e *base.Entry, older ref) {
	*v = version{e.Trailer(), older, uint32(len(e.Value))}
	if e.Expiry != base.Never {
		*v.expiry() = e.Expiry
	}
	copy(v.value(), e.Value)
}

func nodeWords(key []byte) int { return 1 + (len(key)+7)/8 }

func versionWords(e *base.Entry) int { return 2 + (int(e.Tag()&base.TagExpires)+len(e.Value)+7)/8 }

func (t *Table) newNode(e *base.Entry) ref {
	r := t.alloc(nodeWords(e.Key) + versionWords(e))
	first := r + ref(nodeWords(e.Key))
	// Nobody can see the node yet, so it is set without the cost of an atomic store.
	*(*[2]uint32)(t.arena.at(r)) = [2]uint32{uint32(first), t.mark | uint32(len(e.Key))}
	copy(t.arena.node(r).key(), e.Key)
	t.arena.version(first).write(e, 0)
	return r
}

// looseNode builds a node outside any arena, in buf, to search the B-tree with.
func looseNode(buf *[]uint64, key []byte) *node {
	key = key[:min(len(key), base.MaxKeySize+1)] // the rest changes no comparison
	if words := nodeWords(key); len(*buf) < words {
		*buf = make([]uint64, 2*words)
	}
	n := (*node)(unsafe.Pointer(&(*buf)[0]))
	n.keyLen = uint32(len(key))
	copy(n.key(), key)
	return n
}

// prefetch starts to load the node and, if they are short, its key and first version.
func (n *node) prefetch() { prefetch.Lines((*byte)(unsafe.Pointer(n)), 3) }

// prefetchKeys starts to load the nodes in the low halves of words, and their keys if those are short.
func (a arena) prefetchKeys(words []uint64) {
	for _, word := range words {
		prefetch.Lines((*byte)(a.at(ref(word))), 2)
	}
}

func (h hashIndex) prefetch(hash uint64) {
	prefetch.Lines((*byte)(unsafe.Pointer(&h[h.home(hash)])), 1)
}
