package main

import (
	"errors"

	"github.com/winnow/winnow/bench/internal/driver"
	"github.com/winnow/winnow/internal/workload"
)

const (
	put = iota
	get
	getAbsent
	shortScan
	longScan
	operationCount
)

// Each operation runs many times, checks the answers, and returns by what to divide its time.
var operations = [operationCount]struct {
	title string
	run   func(d *dataset, c driver.Client, seed uint64) (count int, err error)
}{
	put:       {"Put", (*dataset).putAll},
	get:       {"Get", (*dataset).getPresent},
	getAbsent: {"Get of an absent key", (*dataset).getAbsent},
	shortScan: {"Scan of 10 keys", func(d *dataset, c driver.Client, seed uint64) (int, error) {
		scans := d.count / 100
		return scans, d.scan(c, seed, scans, 10)
	}},
	longScan: {"Long scan, for each key", func(d *dataset, c driver.Client, seed uint64) (int, error) {
		const scans = 4
		return scans * (d.count / 10), d.scan(c, seed, scans, d.count/10)
	}},
}

var errWrongAnswer = errors.New("wrong answer")

// A dataset is records whose keys sort as their numbers do.
type dataset struct {
	count  int
	keys   workload.Keys
	values *workload.Values
}

func newDataset(count, valueSize int) *dataset {
	return &dataset{count, workload.CounterKeys(16), workload.NewValues(valueSize, 0.5)}
}

func (d *dataset) putAll(c driver.Client, seed uint64) (int, error) {
	var key, value []byte
	order := workload.NewPermutation(uint64(d.count), seed)
	for range d.count {
		key = d.keys.Append(key[:0], order.Next())
		value = d.values.Append(value[:0], key)
		if err := c.Put(key, value); err != nil {
			return 0, err
		}
	}
	return d.count, nil
}

func (d *dataset) getPresent(c driver.Client, seed uint64) (int, error) {
	return d.getEach(c, seed, d.count/20, d.keys.Append, d.values.Size())
}

func (d *dataset) getAbsent(c driver.Client, seed uint64) (int, error) {
	return d.getEach(c, seed, d.count/10, d.keys.AppendMissing, 0)
}

// checkEvery keeps the comparison of values out of the times.
const checkEvery = 64

func (d *dataset) getEach(c driver.Client, seed uint64, gets int, appendKey func([]byte, uint64) []byte, size int) (int, error) {
	var key []byte
	records := workload.NewUniform(uint64(d.count), seed)
	for i := range gets {
		key = appendKey(key[:0], records.Next())
		value, err := c.Get(key)
		if err != nil {
			return 0, err
		}
		if len(value) != size || size > 0 && i%checkEvery == 0 && !d.values.Check(key, value) {
			return 0, errWrongAnswer
		}
	}
	return gets, nil
}

func (d *dataset) scan(c driver.Client, seed uint64, scans, length int) error {
	var start []byte
	seen, right := 0, true
	visit := func(key, value []byte) {
		if seen++; seen%checkEvery == 0 {
			right = right && d.values.Check(key, value)
		}
	}
	records := workload.NewUniform(uint64(d.count-length), seed)
	for range scans {
		start = d.keys.Append(start[:0], records.Next())
		if err := c.Scan(start, length, visit); err != nil {
			return err
		}
	}
	if !right || seen != scans*length {
		return errWrongAnswer
	}
	return nil
}
