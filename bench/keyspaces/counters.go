package main

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/workload"
)

const manyCounters = 10_000

// A counterStore is what the rows need of Winnow and of Pebble.
type counterStore interface {
	Merge(key, operand []byte, opts ...winnow.PutOption) error
	GetAppend(dst, key []byte) ([]byte, error)
}

// counters keeps, beside a store, what each of its counters should be.
type counters struct {
	store      counterStore
	totals     []uint64
	key, value []byte
}

func (b *bench) newCounters(n int) (*winnow.DB, *counters, error) {
	db, err := b.open(&winnow.Options{Merge: winnow.SumInt64()})
	return db, &counters{store: db, totals: make([]uint64, n)}, err
}

// add raises a total by 1, and spells its key and that operand.
func (c *counters) add(record uint64) {
	c.totals[record]++
	c.key = keys.Append(c.key[:0], record)
	c.value = binary.BigEndian.AppendUint64(c.value[:0], 1)
}

func (c *counters) merge(record uint64) error {
	c.add(record)
	return c.store.Merge(c.key, c.value)
}

// put is merge by way of a plain put.
func (c *counters) put(db *winnow.DB, record uint64) error {
	c.add(record)
	binary.BigEndian.PutUint64(c.value, c.totals[record])
	return db.Put(c.key, c.value)
}

func (c *counters) check(record uint64) error {
	c.key = keys.Append(c.key[:0], record)
	value, err := c.store.GetAppend(c.value[:0], c.key)
	want := c.totals[record]
	switch {
	case want == 0 && errors.Is(err, winnow.ErrNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("counter %d: %w", record, err)
	case len(value) != 8 || binary.BigEndian.Uint64(value) != want:
		return fmt.Errorf("counter %d is %x, not %016x", record, value, want)
	}
	c.value = value
	return nil
}

func mergesAgainstPebble(b *bench) ([]figure, error) {
	db, ours, err := b.newCounters(manyCounters)
	if err != nil {
		return nil, err
	}
	peer, err := b.openPebble()
	if err != nil {
		return nil, err
	}
	theirs := &counters{store: peer, totals: make([]uint64, manyCounters)}
	records := draw(b.scaled(500_000), workload.NewScrambledZipfian(manyCounters, 1))
	f, err := race{"Merge, against Pebble", 0.25, 11, len(records)}.run(b,
		side{func(i int) error { return ours.merge(records[i]) }, func() error { return b.settle(db) }},
		side{func(i int) error { return theirs.merge(records[i]) }, peer.db.Flush})
	return []figure{f}, errors.Join(err, each(0, manyCounters, ours.check), each(0, manyCounters, theirs.check))
}

func counterReads(b *bench) ([]figure, error) {
	merges := b.scaled(1_000_000)
	one, err := readCounters(b, "one counter", make([]uint64, merges))
	if err != nil {
		return nil, err
	}
	many, err := readCounters(b, "zipfian counters", draw(merges, workload.NewScrambledZipfian(manyCounters, 1)))
	return append(one, many...), err
}

// readCounters merges into the records, and reads them as often as they were merged into. Its
// control is a store in which each was put once.
func readCounters(b *bench, what string, records []uint64) (figures []figure, err error) {
	mergedDB, merged, err := b.newCounters(manyCounters)
	if err != nil {
		return nil, err
	}
	plainDB, plain, err := b.newCounters(manyCounters)
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		err = merged.merge(record)
		if err == nil && plain.totals[record] == 0 {
			err = plain.put(plainDB, record)
		}
		if err != nil {
			return nil, err
		}
	}
	measure := func(title string, measured, control func(record uint64) error) error {
		sideOf := func(do func(uint64) error) side { return side{operation: func(i int) error { return do(records[i]) }} }
		f, err := race{title, 3, 21, b.scaled(20_000)}.run(b, sideOf(measured), sideOf(control))
		figures = append(figures, f)
		return err
	}
	// A read straight after a write cannot use what an earlier read has worked out.
	mergeAndGet := func(record uint64) error { return errors.Join(merged.merge(record), merged.check(record)) }
	putAndGet := func(record uint64) error { return errors.Join(plain.put(plainDB, record), plain.check(record)) }
	err = errors.Join(
		measure("Get of "+what, merged.check, plain.check),
		measure("Write and get of "+what, mergeAndGet, putAndGet),
		b.settle(mergedDB), b.settle(plainDB),
		measure("Get of "+what+", from tables", merged.check, plain.check))
	return figures, errors.Join(err, b.closeStores())
}
