package main

import (
	"fmt"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/workload"
)

const keySize, valueSize = 16, 100

var keys = workload.CounterKeys(keySize)

// A table writes and checks the records of one keyspace. Each value carries a version, which also
// differs from table to table, so neither an old value nor a neighbour's passes.
type table struct {
	space      *winnow.Keyspace
	values     *workload.Values
	version    uint64
	key, value []byte
}

func newValues() *workload.Values { return workload.NewValues(valueSize, 0.5) }

func newTable(db *winnow.DB, name string, number int, values *workload.Values) (*table, error) {
	space, err := db.Keyspace(name, nil)
	return &table{space: space, values: values, version: uint64(number) << 16}, err
}

func (t *table) put(record uint64) error {
	t.key = keys.Append(t.key[:0], record)
	t.value = t.values.AppendVersion(t.value[:0], t.key, valueSize, t.version)
	return t.space.Put(t.key, t.value)
}

func (t *table) get(record uint64) (err error) {
	t.key = keys.Append(t.key[:0], record)
	if t.value, err = t.space.GetAppend(t.value[:0], t.key); err != nil {
		return fmt.Errorf("record %d: %w", record, err)
	}
	if version, ok := t.values.Version(t.key, t.value); !ok || version != t.version {
		return fmt.Errorf("record %d has a wrong value", record)
	}
	return nil
}

// each calls do for the records from first to before end.
func each(first, end int, do func(record uint64) error) error {
	for record := first; record < end; record++ {
		if err := do(uint64(record)); err != nil {
			return err
		}
	}
	return nil
}

// draw returns n records ahead of time, so that choosing them is no part of a cost.
func draw(n int, from workload.Chooser) []uint64 {
	records := make([]uint64, n)
	for i := range records {
		records[i] = from.Next()
	}
	return records
}
