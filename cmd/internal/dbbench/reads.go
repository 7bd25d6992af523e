package dbbench

import (
	"cmp"

	"github.com/winnow/winnow"
)

// readJob does --reads operations on each thread.
func (s *session) readJob(start func(*thread) step) job {
	return job{threads: s.threads, count: s.orNum(s.reads), start: start}
}

func readRandom(s *session) job { return s.readAmong(s.num) }
func readHot(s *session) job    { return s.readAmong((s.num + 99) / 100) }

func (s *session) readAmong(n int64) job {
	return s.timed(s.readJob(func(t *thread) step {
		records := t.uniform(n)
		return func() error {
			t.ops++
			return t.get(t.pickKey(records.Next()))
		}
	}))
}

func readMissing(s *session) job {
	return s.timed(s.readJob(func(t *thread) step {
		records := t.uniform(s.num)
		return func() error {
			t.ops++
			t.setMissingKey(records.Next())
			return t.get(mustNotExist)
		}
	}))
}

func multiReadRandom(s *session) job {
	j := s.timed(s.readJob(func(t *thread) step {
		records := t.uniform(s.num)
		keys := make([][]byte, s.batchSize)
		wants := make([]expectation, s.batchSize)
		return func() error {
			n := min(s.batchSize, t.quota-t.ops)
			t.ops += n
			record := records.Next()
			for i := range n {
				if i > 0 {
					record = s.inFamilyOf(record, records.Next())
				}
				wants[i] = t.pickKey(record)
				keys[i] = append(keys[i][:0], t.key...)
			}
			return t.getMany(keys[:n], wants)
		}
	}))
	j.slow = s.batchSize >= sampleEvery
	return j
}

// inFamilyOf returns the record near another that is in the same column family as a given one, since
// one call reads one keyspace.
func (s *session) inFamilyOf(given, near uint64) uint64 {
	families := uint64(s.families)
	record := near - near%families + given%families
	if record >= uint64(s.num) {
		record -= families
	}
	return record
}

func (t *thread) getMany(keys [][]byte, wants []expectation) error {
	t.beginRead()
	values, err := t.space.GetMany(keys)
	for i := 0; err == nil && i < len(keys); i++ {
		if err = t.tally(keys[i], values[i] != nil, wants[i]); err == nil && values[i] != nil {
			err = t.verify(keys[i], values[i])
		}
	}
	return err
}

func seekRandom(s *session) job {
	move := forwards
	if s.reverse {
		move = backwards
	}
	return s.timed(s.readJob(func(t *thread) step {
		records := t.uniform(s.num)
		t.call = seekCall
		return func() error {
			t.ops++
			return t.seek(t.pickKey(records.Next()), s.seekNexts, move)
		}
	}))
}

func readSeq(s *session) job     { return s.scanJob((*winnow.Iterator).First, forwards) }
func readReverse(s *session) job { return s.scanJob((*winnow.Iterator).Last, backwards) }

// scanJob reads one entry a step, from one column family after another, until --reads or the end.
func (s *session) scanJob(first, next direction) job {
	return s.readJob(func(t *thread) step {
		t.beginRead()
		t.iterator = t.spaces[0].NewIterator(winnow.Range{})
		it, rest := t.iterator, t.spaces[1:]
		move := first
		return func() error {
			for !move(it) {
				if len(rest) == 0 || it.Err() != nil {
					t.quota = t.ops // closing the iterator reports an error, if that was the cause
					return nil
				}
				if err := it.Close(); err != nil {
					return err
				}
				t.iterator = rest[0].NewIterator(winnow.Range{})
				it, rest, move = t.iterator, rest[1:], first
			}
			t.ops++
			move = next
			err := t.verify(it.Key(), it.Value())
			return cmp.Or(it.Err(), err)
		}
	})
}
