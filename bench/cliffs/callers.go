package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"

	"github.com/winnow/winnow"
)

const counterGoroutines = 32

var counterKey = []byte("counter")

// repeat calls step from n goroutines, each at least once, until ctx ends or a step fails.
// It returns the count of steps that succeeded.
func repeat(ctx context.Context, n int, step func() error) (int64, error) {
	var (
		group sync.WaitGroup
		steps atomic.Int64
		errs  = make([]error, n)
	)
	for i := range n {
		group.Go(func() {
			for errs[i] = step(); errs[i] == nil; errs[i] = step() {
				if steps.Add(1); ctx.Err() != nil {
					return
				}
			}
		})
	}
	group.Wait()
	return steps.Load(), errors.Join(errs...)
}

// inBackground repeats step until stop is called, which ends its context and waits for it.
func (t *trial) inBackground(step func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(t.ctx)
	done := make(chan error, 1)
	go func() {
		_, err := repeat(ctx, 1, func() error { return step(ctx) })
		done <- err
	}()
	return func() error {
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}

// A counter is a number in some store.
type counter struct {
	increment func() error
	read      func() ([]byte, error)
}

// plusOne returns the successor of a counter's value, which is empty for 0.
func plusOne(value []byte) []byte {
	n, _ := binary.Uvarint(value)
	return binary.AppendUvarint(nil, n+1)
}

// timeIncrements returns the microseconds from one increment to the next, and checks that none was lost.
func (t *trial) timeIncrements(c counter, goroutines int) ([]float64, error) {
	ctx, cancel := context.WithTimeout(t.ctx, t.duration(2500*time.Millisecond))
	defer cancel()
	start := time.Now()
	n, err := repeat(ctx, goroutines, c.increment)
	elapsed := time.Since(start)
	if err != nil {
		return nil, err
	}
	value, err := c.read()
	if stored, _ := binary.Uvarint(value); err == nil && stored != uint64(n) {
		err = fmt.Errorf("%w: %d increments made %d", errWrongAnswer, n, stored)
	}
	return []float64{microseconds(elapsed) / float64(n)}, err
}

func (t *trial) winnowCounter(db *winnow.DB) counter {
	increment := func(txn *winnow.Txn) error {
		value, err := txn.Get(counterKey)
		if err != nil && !errors.Is(err, winnow.ErrNotFound) {
			return err
		}
		return txn.Put(counterKey, plusOne(value))
	}
	return counter{
		increment: func() error { return db.Update(t.ctx, increment) },
		read:      func() ([]byte, error) { return db.Get(counterKey) },
	}
}

func (t *trial) timeSyncedCounter(goroutines int) ([]float64, error) {
	db, err := t.open(&winnow.Options{Sync: true})
	if err != nil {
		return nil, err
	}
	return t.timeIncrements(t.winnowCounter(db), goroutines)
}

func counterAgainstOne(t *trial) ([]float64, error) {
	return t.timeSyncedCounter(t.either(counterGoroutines, 1))
}

func counterAgainstBolt(t *trial) ([]float64, error) {
	if t.bystander {
		return t.timeSyncedCounter(counterGoroutines)
	}
	db, err := bbolt.Open(filepath.Join(t.dir, "bolt.db"), 0o600, nil)
	if err != nil {
		return nil, err
	}
	t.closeLater(db)
	db.MaxBatchSize = counterGoroutines // or every batch would wait for callers that cannot come
	increment := func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(counterKey)
		if err != nil {
			return err
		}
		return bucket.Put(counterKey, plusOne(bucket.Get(counterKey)))
	}
	read := func() (value []byte, err error) {
		err = db.View(func(tx *bbolt.Tx) error {
			value = append(value, tx.Bucket(counterKey).Get(counterKey)...)
			return nil
		})
		return value, err
	}
	return t.timeIncrements(counter{func() error { return db.Batch(increment) }, read}, counterGoroutines)
}

func slowUpdate(t *trial) ([]float64, error) {
	const lossesBefore = 10
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	hot := []byte("hot")
	slowness := max(t.duration(100*time.Millisecond), 2*time.Millisecond)
	stopPuts := t.inBackground(func(context.Context) error {
		time.Sleep(slowness / 10)
		return db.Put(hot, nil)
	})
	stopUpdates := func() error { return nil }
	if t.bystander {
		stopUpdates = t.inBackground(func(ctx context.Context) error {
			return db.Update(ctx, func(txn *winnow.Txn) error {
				_, err := txn.Has(hot)
				time.Sleep(slowness)
				return errors.Join(err, txn.Put(hot, nil))
			})
		})
		time.Sleep(lossesBefore * slowness)
	}
	costs, err := t.timeIncrements(t.winnowCounter(db), 1)
	return costs, errors.Join(err, stopUpdates(), stopPuts())
}

func validation(t *trial) ([]float64, error) {
	db, err := t.open(nil)
	if err != nil {
		return nil, err
	}
	own := series{"own/", 1, 16}
	txn := db.Begin()
	defer txn.Rollback() //nolint:errcheck // it always returns nil
	err = own.each(txn.Put)
	if t.bystander {
		err = errors.Join(err, series{prefix: "empty/"}.checkEmpty(txn))
	}
	others := series{"other/", t.count(400_000), 16}
	for _, i := range rand.New(rand.NewPCG(1, 0)).Perm(others.count) {
		if err != nil {
			return nil, err
		}
		err = db.Put(others.key(i), others.value(i))
	}

	const margin = 5 * time.Millisecond // puts are under way before the commit, and go on after it
	var longest time.Duration
	stop := t.inBackground(func(context.Context) error {
		time.Sleep(margin / 100)
		start := time.Now()
		err := db.Put([]byte("unrelated"), nil)
		longest = max(longest, time.Since(start))
		return err
	})
	time.Sleep(margin)
	err = errors.Join(err, txn.Commit())
	time.Sleep(margin)
	err = errors.Join(err, stop(), own.scanner(db)())
	return []float64{milliseconds(longest)}, err
}
