package dbbench

import (
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/workload"
)

const fillBatchSize = 1000

// An order makes the chooser of a thread.
type order func(*thread) workload.Chooser

func (s *session) inOrder(*thread) workload.Chooser {
	return workload.NewSequential(min(uint64(max(s.num, s.writes)), s.keys.Capacity()))
}

func (s *session) shuffled(t *thread) workload.Chooser {
	return workload.NewPermutation(uint64(s.num), t.rng.Uint64())
}

func (s *session) atRandom(t *thread) workload.Chooser { return t.uniform(s.num) }

func (s *session) newValues(size int64) *workload.Values {
	return workload.NewValues(int(size), s.compressionRatio)
}

// timed lets --duration replace the count of a job. As in db_bench, that is for random jobs only.
func (s *session) timed(j job) job {
	if s.seconds > 0 {
		j.count = unlimited
		j.limit = time.Duration(s.seconds) * time.Second
	}
	return j
}

// A change adds one operation on t.key to a batch or, if that is nil, carries it out.
type change func(t *thread, b *winnow.Batch) error

func putChange(t *thread, b *winnow.Batch) error {
	t.call = writeCall
	if b == nil {
		return t.put()
	}
	t.beginPut(t.values.Size())
	b.In(t.space).Put(t.key, t.value)
	return nil
}

func deleteChange(t *thread, b *winnow.Batch) error {
	t.call = deleteCall
	t.beginDelete()
	if b == nil {
		return t.endWrite(t.space.Delete(t.key))
	}
	b.In(t.space).Delete(t.key)
	return nil
}

// writeJob applies a change to --writes keys, batchSize at a time. Each key counts as an operation.
func (s *session) writeJob(order order, apply change, batchSize int64) job {
	return job{
		threads: s.threads, count: s.orNum(s.writes), bytesPerSec: s.writeRate,
		values: s.newValues(s.valueSize), slow: batchSize >= sampleEvery,
		start: func(t *thread) step {
			if batchSize > 1 {
				return writeBatches(t, order(t), apply, batchSize)
			}
			records := order(t)
			return func() error {
				t.ops++
				t.setKey(records.Next())
				return apply(t, nil)
			}
		},
	}
}

func writeBatches(t *thread, records workload.Chooser, apply change, size int64) step {
	var batch winnow.Batch
	return func() error {
		batch.Reset()
		for range min(size, t.quota-t.ops) {
			t.ops++
			t.setKey(records.Next())
			if err := apply(t, &batch); err != nil {
				return err
			}
		}
		return t.endWrite(t.db.Write(&batch))
	}
}

// fillAll is a fill that misses no key, given enough writes.
func (s *session) fillAll(order order, batchSize int64) job {
	j := s.writeJob(order, putChange, batchSize)
	j.finished = func() { s.complete = j.count >= s.num }
	return j
}

func fillSeq(s *session) job          { return s.fillAll(s.inOrder, s.batchSize) }
func fillBatch(s *session) job        { return s.fillAll(s.inOrder, fillBatchSize) }
func fillUniqueRandom(s *session) job { return s.fillAll(s.shuffled, s.batchSize) }
func writeRandom(s *session) job      { return s.timed(s.writeJob(s.atRandom, putChange, s.batchSize)) }

func fillSync(s *session) job { return s.fillFew(s.batchSize, s.valueSize) }
func fill100K(s *session) job { return s.fillFew(1, 100_000) }

// fillFew is a random fill of slow writes, so it makes a thousandth as many.
func (s *session) fillFew(batchSize, valueSize int64) job {
	j := s.writeJob(s.atRandom, putChange, batchSize)
	j.count = min(max(j.count/1000, 1), j.count)
	j.values = s.newValues(valueSize)
	j.slow = true
	return s.timed(j)
}

func deleteSeq(s *session) job {
	s.complete = false
	return s.writeJob(s.inOrder, deleteChange, s.batchSize)
}

func deleteRandom(s *session) job {
	s.complete = false
	return s.timed(s.writeJob(s.atRandom, deleteChange, s.batchSize))
}

// mixedJob reads and writes random keys, as many as the larger of --reads and --writes.
func (s *session) mixedJob(do func(t *thread, record uint64) error) job {
	return s.timed(job{
		threads: s.threads, count: s.orNum(max(s.reads, s.writes)), values: s.newValues(s.valueSize),
		start: func(t *thread) step {
			records := t.uniform(s.num)
			return func() error {
				t.ops++
				return do(t, records.Next())
			}
		},
	})
}

func updateRandom(s *session) job {
	j := s.mixedJob(func(t *thread, record uint64) error {
		t.call = updateCall
		t.setKey(record)
		if err := t.get(t.stored); err != nil {
			return err
		}
		return t.put()
	})
	j.bytesPerSec = s.writeRate
	return j
}

// readRandomWriteRandom does its share of reads and then of writes in every 100 operations.
func readRandomWriteRandom(s *session) job {
	return s.mixedJob(func(t *thread, record uint64) error {
		if (t.ops-1)%100 < s.readPercent {
			t.call = readCall
			return t.get(t.pickKey(record))
		}
		t.setKey(record)
		return putChange(t, nil)
	})
}

// whileWriting adds to a read benchmark one writer of random keys.
func whileWriting(reader func(*session) job) func(*session) job {
	return func(s *session) job {
		j := reader(s)
		writer := s.writeJob(s.atRandom, putChange, 1)
		j.beside = writer.start
		j.values = writer.values
		return j
	}
}
