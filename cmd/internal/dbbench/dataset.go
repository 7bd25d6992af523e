package dbbench

import "github.com/winnow/winnow/internal/workload"

// leastAbsentLookups is enough to measure a false-positive rate of 1% with an error of about 5%.
const leastAbsentLookups = 100_000

// datasetJob divides the numbers from 0 to count-1 among the threads.
func (s *session) datasetJob(count int64, start func(t *thread) func(n int64) error) job {
	return job{threads: s.threads, count: count, shared: true, start: func(t *thread) step {
		do := start(t)
		return func() error {
			t.ops++
			return do((t.ops-1)*s.threads + t.id)
		}
	}}
}

func fillDataset(s *session) job {
	s.home.contents.Dataset = true
	j := s.datasetJob(int64(s.data.Len()), func(t *thread) func(int64) error {
		t.call = writeCall
		return func(n int64) (err error) {
			t.setSpace(uint64(n))
			t.key = s.data.AppendKey(t.key[:0], int(n))
			if t.value, err = s.data.AppendValue(t.value[:0], int(n), t.key); err != nil {
				return err
			}
			t.written += int64(len(t.key) + len(t.value))
			return t.space.Put(t.key, t.value)
		}
	})
	j.values = s.newValues(s.valueSize)
	j.bytesPerSec = s.writeRate
	return j
}

// readDataset reads every record once, in random order.
func readDataset(s *session) job {
	shuffle := workload.NewPermutation(uint64(s.data.Len()), s.seeds.Uint64())
	return s.datasetJob(int64(s.data.Len()), func(t *thread) func(int64) error {
		var record int
		t.check = func(key, value []byte) (uint64, bool) { return 0, s.data.Check(record, key, value) }
		return func(n int64) error {
			record = int(shuffle.At(uint64(n)))
			t.setSpace(uint64(record))
			t.key = s.data.AppendKey(t.key[:0], record)
			return t.get(mustExist)
		}
	})
}

func missDataset(s *session) job {
	count := max(int64(s.data.Len()), leastAbsentLookups)
	if s.reads >= 0 {
		count = s.reads * s.threads
	}
	shuffle := workload.NewPermutation(uint64(max(count, int64(s.data.Len()))), s.seeds.Uint64())
	return s.datasetJob(count, func(t *thread) func(int64) error {
		t.check = func(_, _ []byte) (uint64, bool) { return 0, false } // no value is right
		return func(n int64) error {
			t.setSpace(uint64(n))
			t.key = s.data.AppendAbsent(t.key[:0], int64(shuffle.At(uint64(n))))
			return t.get(mustNotExist)
		}
	})
}
