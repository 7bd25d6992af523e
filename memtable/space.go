package memtable

// space is the writer's account of a memtable's memory.
type space struct {
	used, limit int64
	held        int64 // taken, whether it is used or not
	keys        int   // in all keyspaces
	indexed     int   // how many the hash index has room for
	maxKeys     int
	chunkWords  int
	nextWords   int // of the next chunk; it doubles up to chunkWords
	chunks      int // the number of the newest chunk
	next        ref // the first free word of the chunk being filled
	free        int // words from there on
}

// alloc returns room for a record. A long one gets a chunk to itself.
func (t *Table) alloc(words int) ref {
	s := &t.space
	s.used += int64(words) * 8
	if words > s.free {
		if words > s.chunkWords/8 {
			return t.addChunk(t.takeChunk(words))
		}
		for s.nextWords < 8*words && s.nextWords < s.chunkWords {
			s.nextWords = min(2*s.nextWords, s.chunkWords)
		}
		chunk := t.takeChunk(s.nextWords)
		s.nextWords = min(2*s.nextWords, s.chunkWords)
		s.used += int64(s.free) * 8
		s.next, s.free = t.addChunk(chunk), len(chunk)
	}
	r := s.next
	s.next, s.free = r+ref(words), s.free-words
	return r
}

func (t *Table) addChunk(chunk []uint64) ref {
	t.space.chunks++
	t.arena[t.space.chunks] = chunk
	return ref(t.space.chunks) << wordBits
}
