package dbbench

import (
	"time"

	"github.com/winnow/winnow/cmd/internal/dbbench/ycsb"
	"github.com/winnow/winnow/internal/workload"
)

// ycsbRecords describes a finished YCSB load.
type ycsbRecords struct {
	Count   int64 `json:"count"`
	Size    int64 `json:"size"`
	Ordered bool  `json:"ordered"`
}

func (s *session) wantedRecords() ycsbRecords {
	return ycsbRecords{s.ycsb.Records, s.ycsb.RecordSize(), s.ycsb.Ordered}
}

// ycsbLoad shares the records among the threads, as YCSB does.
func ycsbLoad(s *session) job {
	w := s.ycsb
	return job{
		threads: w.Threads, count: w.Records, shared: true, bytesPerSec: s.writeRate,
		values: s.newValues(w.RecordSize()),
		start: func(t *thread) step {
			t.keys = workload.YCSBKeys(w.Ordered)
			t.call = insertCall
			return func() error {
				t.setKey(uint64(t.ops*w.Threads + t.id))
				t.ops++
				return t.put()
			}
		},
		finished: func() {
			s.home.contents.YCSB = s.wantedRecords()
			s.home.contents.YCSBInserts = 0
		},
	}
}

// ycsbCore runs a stock mix the way of the other benchmarks: --reads operations on each thread.
func ycsbCore(letter byte) func(*session) job {
	return func(s *session) job {
		j := s.ycsbJob(ycsb.Core(letter))
		j.threads = s.threads
		j.count = s.orNum(s.reads)
		return s.timed(j)
	}
}

// ycsbFile runs --workload the way of YCSB: the threads share operationcount, and the run ends at
// that or at maxexecutiontime, whichever comes first.
func ycsbFile(s *session) job {
	w := s.ycsb
	j := s.ycsbJob(w)
	j.threads = w.Threads
	j.opsPerSec = w.Target
	j.limit = time.Duration(w.Seconds) * time.Second
	switch {
	case s.reads >= 0:
		j.count = s.reads
	case w.Operations > 0:
		j.count = w.Operations
		j.shared = true
	case j.limit > 0:
		j.count = unlimited
	default:
		j.count = w.Records
	}
	return s.timed(j)
}

func (s *session) ycsbJob(mix ycsb.Workload) job {
	held := &s.home.contents
	records := ycsb.NewRecords(uint64(held.YCSB.Count + held.YCSBInserts))
	return job{
		values: s.newValues(held.YCSB.Size),
		start: func(t *thread) step {
			t.keys = workload.YCSBKeys(held.YCSB.Ordered)
			t.stored = mustExist
			client := mix.NewClient(records, t.rng.Uint64())
			return func() error { return t.ycsbStep(client, records) }
		},
		finished: func() { held.YCSBInserts = int64(records.Readable()) - held.YCSB.Count },
	}
}

func (t *thread) ycsbStep(client *ycsb.Client, records *ycsb.Records) (err error) {
	t.ops++
	switch op, record := client.Next(); op {
	case ycsb.Read:
		t.call = readCall
		err = t.get(t.pickKey(record))
	case ycsb.Scan:
		t.call = scanCall
		err = t.seek(t.pickKey(record), client.ScanLength(), forwards)
	case ycsb.Update:
		t.call = updateCall
		t.setKey(record)
		err = t.put()
	case ycsb.Insert:
		t.call = insertCall
		t.setKey(record)
		if err = t.put(); err == nil {
			records.Inserted(record)
		}
	case ycsb.ReadModifyWrite:
		t.call = readModifyWriteCall
		t.setKey(record)
		if err = t.get(mustExist); err == nil {
			err = t.put()
		}
	}
	return err
}
