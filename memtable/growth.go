package memtable

const (
	// A small memtable starts with an index for so many keys, and with a chunk of so many words.
	firstKeys  = 64
	firstWords = 512
	// Its index grows by this factor.
	indexGrowth = 4
)

// nodes returns the first count nodes in order of arrival. The count must have been loaded already.
func (t *Table) nodes(count uint32) []ref { return (*t.keys.Load())[:count] }

// addKey publishes a new node.
func (t *Table) addKey(r ref, hash uint64) {
	if t.space.keys == t.space.indexed {
		t.growIndex()
	}
	count := t.keyCount.Load()
	if int(count) == len(*t.keys.Load()) {
		t.growKeys()
	}
	(*t.keys.Load())[count] = r
	t.hashed.Load().insert(hash, r)
	t.keyCount.Store(count + 1)
	t.space.keys++
}

func (t *Table) growKeys() {
	old := *t.keys.Load()
	keys := make([]ref, min(max(2*len(old), 16), t.space.maxKeys))
	if added := int64(len(keys)-len(old)) * 4; t.keyspace == 0 {
		t.borrow(added) // the limit leaves room for it
	} else {
		t.charge(added)
	}
	copy(keys, old)
	t.keys.Store(&keys)
}

// growIndex replaces the hash index. Readers that have the old one find in it all that they may see.
func (s *shared) growIndex() {
	space := &s.space
	old := *s.hashed.Load()
	var hashed hashIndex
	if space.indexed = max(space.indexed*indexGrowth, firstKeys); 2*space.indexed < space.maxKeys {
		hashed = newHashIndex(space.indexed)
		s.borrow(hashed.size() - old.size())
	} else {
		hashed = s.takeIndexes()
		s.borrow(-old.size())
	}
	for t := s.first; t != nil; t = t.next.Load() {
		for _, r := range t.nodes(t.keyCount.Load()) {
			hashed.insert(HashIn(t.keyspace, t.arena.node(r).key()), r)
		}
	}
	s.hashed.Store(&hashed)
}

// takeIndexes gives the memtable indexes of full size, and returns the empty hash index.
func (s *shared) takeIndexes() hashIndex {
	x := s.fullIndexes()
	old := *s.first.keys.Load()
	copy(x.keys, old)
	s.first.keys.Store(&x.keys)
	s.borrow(-int64(len(old)) * 4)
	s.space.indexed = s.space.maxKeys
	s.space.held += indexSize(s.space.maxKeys)
	s.full.Store(true)
	return x.hashed
}
