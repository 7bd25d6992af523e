package trial

import (
	"bytes"
	"slices"
	"sync"

	"github.com/winnow/winnow/bench/internal/corpus"
	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/internal/workload"
)

// compressedShare is what a generated value compresses to.
const compressedShare = 0.5

// A keySource gives each record a key, and another that is absent and sorts straight after it.
type keySource interface {
	Append(dst []byte, record uint64) []byte
	AppendMissing(dst []byte, record uint64) []byte
}

// A dataset is the records of a scenario. It generates them or has them in a mapped file,
// so that the anonymous memory of the process is the engine's.
type dataset struct {
	count      int
	keys       keySource
	values     *workload.Values // nil with a corpus
	corpus     *corpus.Corpus   // nil with generated values
	overwrite  bool             // a fill first gives each key the value of another
	recordSize int              // on average
	batchSize  int
	lastKey    func() []byte
}

func openDataset(t Trial) (*dataset, error) {
	if t.Scenario.Corpus != "" {
		return mapCorpus(t)
	}
	return generate(t.Scenario, shapes[t.Scenario.Shape].keys), nil
}

func generate(s Scenario, keys keySource) *dataset {
	d := &dataset{count: s.Keys, keys: keys, values: workload.NewValues(s.ValueSize, compressedShare)}
	d.recordSize = len(d.keys.Append(nil, 0)) + s.ValueSize
	d.batchSize = batchSize(s, d.recordSize)
	d.lastKey = sync.OnceValue(d.findLastKey)
	return d
}

// batchSize returns 1,000 records, or fewer if Badger would refuse a transaction so large.
func batchSize(s Scenario, recordSize int) int {
	const badgerOverhead = 100
	room := int(driver.Config{Memory: s.memory()}.Memtable() / 10)
	return min(1000, max(1, room/(recordSize+badgerOverhead)))
}

// value returns the value of a record, which may be built in buffer and must not be changed.
func (d *dataset) value(buffer, key []byte, record uint64) []byte {
	if d.corpus != nil {
		return d.corpus.Value(int(record))
	}
	return d.values.Append(buffer[:0], key)
}

func (d *dataset) check(key, value []byte, record uint64) bool {
	if d.corpus != nil {
		return d.corpus.Check(int(record), value)
	}
	return d.values.Check(key, value)
}

func (d *dataset) largestValue() int {
	if d.corpus == nil {
		return d.values.Size()
	}
	largest := 0
	for i := range d.count {
		largest = max(largest, len(d.corpus.Value(i)))
	}
	return largest
}

func (d *dataset) findLastKey() []byte {
	var last, key []byte
	for record := range uint64(d.count) {
		if key = d.keys.Append(key[:0], record); bytes.Compare(key, last) > 0 {
			last, key = key, last
		}
	}
	return last
}

// fill returns a task that stores every record in a random order, by the given kind of writes.
func (d *dataset) fill(write func(records workload.Chooser, n int) task) task {
	final := write(d.shuffled(fillSeed), d.count)
	if !d.overwrite {
		return final
	}
	first := write(d.shuffled(fillSeed+1), d.count)
	return func(w *worker) int {
		w.stale = true
		n := first(w)
		w.stale = false
		return n + final(w)
	}
}

// shuffled yields every record once, for writing.
func (d *dataset) shuffled(seed uint64) workload.Chooser {
	records := workload.NewPermutation(uint64(d.count), seed)
	if d.corpus != nil {
		return newLookahead(d.corpus, records, true)
	}
	return records
}

// sorted yields every record once, in the order of the keys.
func (d *dataset) sorted() workload.Chooser {
	if d.corpus != nil {
		return workload.NewSequential(uint64(d.count))
	}
	records := make(list, d.count)
	for i := range records {
		records[i] = uint64(i)
	}
	var a, b []byte
	slices.SortFunc(records, func(x, y uint64) int {
		a, b = d.keys.Append(a[:0], x), d.keys.Append(b[:0], y)
		return bytes.Compare(a, b)
	})
	return &records
}

// A list yields its records in order.
type list []uint64

func (l *list) Next() uint64 {
	record := (*l)[0]
	*l = (*l)[1:]
	return record
}

// extra yields n records that no fill stores, in a random order.
func (d *dataset) extra(n int) workload.Chooser {
	return shifted{workload.NewPermutation(uint64(n), fillSeed), uint64(d.count)}
}

type shifted struct {
	workload.Chooser
	by uint64
}

func (s shifted) Next() uint64 { return s.Chooser.Next() + s.by }
