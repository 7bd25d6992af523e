package trial

import (
	"time"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/internal/workload"
)

// repeat does an operation at least once, and then until the time is up.
func repeat(operation func(w *worker) int) task {
	return func(w *worker) int {
		n := operation(w)
		for !w.stopped() {
			n += operation(w)
		}
		return n
	}
}

// times does an operation n times, or until the first failure.
func times(n int, operation func(w *worker) int) task {
	return func(w *worker) (done int) {
		for i := 0; i < n && !w.stopped(); i++ {
			done += operation(w)
		}
		return done
	}
}

// Each function below returns the number of operations that it counts for.

func getPresent(w *worker) int {
	w.get(w.uniform())
	return 1
}

func hasPresent(w *worker) int {
	w.has(w.client.(driver.Tester), w.uniform())
	return 1
}

func getAbsent(w *worker) int {
	w.getAbsent(w.uniform())
	return 1
}

func getManyAbsent(w *worker) int {
	const keysPerCall = 64
	w.getManyAbsent(keysPerCall)
	return keysPerCall
}

func seekAndStep(w *worker) int {
	const steps = 10
	w.seek(w.uniform(), 1+steps)
	return 1
}

func scanAll(w *worker) int {
	w.scan(nil, 0, w.data.count+1)
	if w.seen != w.data.count {
		w.wrong(w.previous, "ended a full scan that missed or invented keys")
	}
	return w.seen
}

func listAll(w *worker) int {
	w.list(nil, nil, w.data.count)
	return w.seen
}

// putAnywhere draws from so many records that goroutines do not meet.
func putAnywhere(w *worker) int {
	w.put(w.rng.Uint64())
	return 1
}

// readOrUpdate is YCSB's workload A.
func readOrUpdate(w *worker) int {
	if record := w.zipfian.Next(); w.rng.Below(2) == 0 {
		w.get(record)
	} else {
		w.put(record)
	}
	return 1
}

// scanOrUpdate is YCSB's workload E, with updates for its inserts.
func scanOrUpdate(w *worker) int {
	const (
		updatePercent = 5
		longestScan   = 100
	)
	if record := w.zipfian.Next(); w.rng.Below(100) < updatePercent {
		w.put(record)
	} else {
		w.seek(record, 1+int(w.rng.Below(longestScan)))
	}
	return 1
}

// socialGraph is RocksDB's mixgraph, but a put stores the record's own value, which can be checked.
func socialGraph(w *worker) int {
	client := workload.SocialGraph().NewClient(uint64(w.data.count), w.rng.Uint64())
	return repeat(func(w *worker) int {
		switch operation, record := client.Next(); operation {
		case workload.GraphGet:
			w.get(record)
		case workload.GraphPut:
			w.put(record)
		case workload.GraphSeek:
			w.seek(record, max(1, int(client.ScanLength())))
		}
		return 1
	})(w)
}

// putEach writes n records one by one, and notes the longest pause. It reads the clock only
// every few puts, since that takes a tenth as long as the fastest of them.
func putEach(records workload.Chooser, n int, longest *time.Duration) task {
	const putsPerReading = 8
	return func(w *worker) (done int) {
		start := time.Now()
		before := time.Duration(0)
		for done < n && !w.stopped() {
			for end := min(n, done+putsPerReading); done < end; done++ {
				w.put(records.Next())
			}
			now := time.Since(start)
			*longest = max(*longest, now-before)
			before = now
		}
		return done
	}
}

// putBatches writes n records in batches.
func putBatches(records workload.Chooser, n int) task {
	return func(w *worker) (done int) {
		for done < n && !w.stopped() {
			size := min(w.data.batchSize, n-done)
			w.putBatch(records, size)
			done += size
		}
		return done
	}
}

// getEach reads n records.
func getEach(records workload.Chooser, n int) task {
	return times(n, func(w *worker) int {
		w.get(records.Next())
		return 1
	})
}
