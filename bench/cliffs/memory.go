package main

import (
	"errors"
	"strings"

	"github.com/winnow/winnow"
)

const (
	longKeysBudget   = 16 << 20
	largeStoreBudget = 1 << 20
)

func longKeys(t *trial) ([]float64, error) {
	const shared = 4 << 10
	records := series{strings.Repeat("p", t.either(shared, 1)), t.count(200 << 20 / shared), t.either(16, shared+16)}
	before := liveHeap()
	db, err := t.open(&winnow.Options{MemoryBudget: longKeysBudget})
	if err != nil {
		return nil, err
	}
	err = errors.Join(putAll(db, records), db.WaitForCompaction(t.ctx), records.checkSpread(db, 5000))
	return []float64{liveHeap() - before}, err
}

func transactionMemory(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	records := series{"k/", t.count(64 << 10), 1 << 10}
	var batch winnow.Batch
	put := func(key, value []byte, _ ...winnow.PutOption) error {
		batch.Put(key, value)
		return nil
	}
	commit := func() error { return db.Write(&batch) }
	if t.bystander {
		txn := db.Begin()
		put, commit = txn.Put, txn.Commit
	}
	before := liveHeap()
	err = records.each(put)
	held := liveHeap() - before
	return []float64{held}, errors.Join(err, commit(), records.checkSpread(db, 100))
}

func rangeDeletions(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	charged := func() float64 {
		stats := db.Stats()
		return mebibytes(stats.MemtableBytes + stats.CacheBytes)
	}
	memory := charged
	if t.bystander {
		memory = liveHeap
	}
	records := series{"k/", 2, 16}
	if err := putAll(db, records); err != nil {
		return nil, err
	}
	before := memory()
	for i := range t.count(100_000) {
		if err := db.DeleteRange(winnow.Range{Start: records.key(2*i + 1), End: records.key(2*i + 2)}); err != nil {
			return nil, err
		}
	}
	records.count = 1
	err = records.scanner(db)()
	return []float64{memory() - before}, err
}

// largeStore loads under the default budget, which is quicker, and reopens under the small one.
func largeStore(t *trial) ([]float64, error) {
	const recordSize, keySize = 256, 11
	records := series{"k/", t.count(t.either(1000, 10) * largeStoreBudget / recordSize), recordSize - keySize}
	if err := t.loadAndClose(records); err != nil {
		return nil, err
	}
	before := liveHeap()
	db, err := t.open(&winnow.Options{MemoryBudget: largeStoreBudget})
	if err != nil {
		return nil, err
	}
	err = records.checkSpread(db, t.count(20_000))
	held := liveHeap() - before
	return []float64{held}, err
}

func (t *trial) loadAndClose(records series) error {
	db, err := winnow.Open(t.dir, nil)
	if err != nil {
		return err
	}
	loader := db.NewLoader()
	if err = records.each(loader.Put); err == nil {
		err = loader.Commit(t.ctx)
	}
	return errors.Join(err, loader.Close(), db.Close())
}
