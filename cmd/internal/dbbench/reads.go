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
			t.key = t.keys.AppendMissing(t.key[:0], records.Next())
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
			for i := range n {
				wants[i] = t.pickKey(records.Next())
				keys[i] = append(keys[i][:0], t.key...)
			}
			return t.getMany(keys[:n], wants)
		}
	}))
	j.slow = s.batchSize >= sampleEvery
	return j
}

func (t *thread) getMany(keys [][]byte, wants []expectation) error {
	t.beginRead()
	values, err := t.db.GetMany(keys)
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

// scanJob reads one entry a step, until --reads or the end of the store.
func (s *session) scanJob(first, next direction) job {
	return s.readJob(func(t *thread) step {
		t.beginRead()
		t.iterator = t.db.NewIterator(winnow.Range{})
		it := t.iterator
		move := first
		return func() error {
			if !move(it) {
				t.quota = t.ops // closing the iterator reports an error, if that was the cause
				return nil
			}
			t.ops++
			move = next
			err := t.verify(it.Key(), it.Value())
			return cmp.Or(it.Err(), err)
		}
	})
}
