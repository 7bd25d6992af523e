package trial

import (
	"bytes"
	"slices"
	"sync"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/internal/workload"
)

// A dataset is the records of a scenario. It holds none of them, so that the
// memory of the process is the engine's.
type dataset struct {
	count      int
	keys       workload.Keys
	values     *workload.Values
	recordSize int
	batchSize  int
	lastKey    func() []byte
}

func newDataset(s Scenario) *dataset {
	d := &dataset{count: s.Keys, keys: shapes[s.Shape].keys, values: workload.NewValues(s.ValueSize, 0.5)}
	d.recordSize = len(d.keys.Append(nil, 0)) + s.ValueSize
	// A batch is 1,000 records, or fewer if Badger would refuse a transaction so large.
	const badgerOverhead = 100
	room := int(driver.Config{Memory: s.memory()}.Memtable() / 10)
	d.batchSize = min(1000, max(1, room/(d.recordSize+badgerOverhead)))
	d.lastKey = sync.OnceValue(d.findLastKey)
	return d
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

// shuffled yields every record once, in the order of all random fills.
func (d *dataset) shuffled() workload.Chooser {
	return workload.NewPermutation(uint64(d.count), fillSeed)
}

// sorted yields every record once, in the order of the keys.
func (d *dataset) sorted() workload.Chooser {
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
