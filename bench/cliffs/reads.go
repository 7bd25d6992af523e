package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow"
)

// tenKeys is what the short scans read. Their bystanders sort after it.
var tenKeys = series{"a/", 10, 16}

func laterWrites(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	if err := putAll(db, tenKeys); err != nil {
		return nil, err
	}
	snapshot := db.NewSnapshot()
	defer snapshot.Close()
	txn := db.Begin()
	defer txn.Rollback() //nolint:errcheck // it always returns nil
	if err := putAll(db, series{"b/", t.either(t.count(300_000), 0), 16}); err != nil {
		return nil, err
	}
	inSnapshot, err1 := t.timeEach(tenKeys.scanner(snapshot))
	inTxn, err2 := t.timeEach(tenKeys.scanner(txn))
	return []float64{inSnapshot, inTxn}, errors.Join(err1, err2)
}

// largeNeighbour has the large value in a table of its own, where a seek for the small keys lands on it.
func largeNeighbour(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	neighbour := series{"b/", 1, t.either(t.count(8<<20), 16)}
	if err := t.putCompacted(db, series{"0/", 1, 16}, neighbour); err != nil {
		return nil, err
	}
	if err := putAll(db, tenKeys); err != nil {
		return nil, err
	}
	each, err := t.timeEach(tenKeys.scanner(db))
	return []float64{each}, errors.Join(err, neighbour.getter(db, 0)())
}

func snapshots(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	deletions := t.count(5000)
	records := series{"k/", 2 * deletions, 16}
	if err := putAll(db, records); err != nil {
		return nil, err
	}
	for i := range deletions {
		if err := db.DeleteRange(winnow.Range{Start: records.key(2*i + 1), End: records.key(2*i + 2)}); err != nil {
			return nil, err
		}
		if t.bystander {
			t.closeLater(db.NewSnapshot())
		}
	}
	get := records.getter(db, deletions/2*2)
	inMemtable, err1 := t.timeEach(get)
	start := time.Now()
	err2 := db.Flush()
	flush := milliseconds(time.Since(start))
	inTable, err3 := t.timeEach(get)
	if found, err := db.Has(records.key(1)); err != nil || found {
		return nil, errors.Join(err, fmt.Errorf("%w: a deleted key is not gone", errWrongAnswer))
	}
	return []float64{inMemtable, flush, inTable}, errors.Join(err1, err2, err3)
}

// transactionQueue rolls its pops back, so that it can repeat them.
func transactionQueue(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	queue := series{"job/", max(50, t.count(2000)), 16}
	if err := putAll(db, queue); err != nil {
		return nil, err
	}
	pops := t.either(queue.count, 50)
	all, err := t.timeEach(func() error {
		txn := db.Begin()
		var err error
		for i := 0; i < pops && err == nil; i++ {
			err = errors.Join(queue.checkHead(txn, i), txn.Delete(queue.key(i)))
		}
		return errors.Join(err, txn.Rollback())
	})
	return []float64{all / float64(pops)}, err
}

func estimate(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	all := []series{{"a/", t.count(20_000), 100}, {"b/", 20, t.either(t.count(1<<20), 100)}}
	if err := t.putCompacted(db, all...); err != nil {
		return nil, err
	}
	var factors []float64
	for _, s := range all {
		e, err := db.Estimate(s.keyRange())
		if err != nil {
			return nil, err
		}
		share := float64(max(e.Keys, 1)) / float64(s.count)
		factors = append(factors, max(share, 1/share))
	}
	return factors, nil
}
