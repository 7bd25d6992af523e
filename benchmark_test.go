package winnow_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/workload"
)

// BenchmarkBulkLoad compares the loader with batches of 1,000, on ten million sorted keys.
// Each ends when its keys are durable.
func BenchmarkBulkLoad(b *testing.B) {
	const keys = 10_000_000
	shape := workload.CounterKeys(16)
	values := workload.NewValues(100, 0.5)
	fill := func(put func(key, value []byte)) {
		var key, value []byte
		for i := range uint64(keys) {
			key = shape.Append(key[:0], i)
			value = values.Append(value[:0], key)
			put(key, value)
		}
	}
	timed := func(write func(*winnow.DB)) time.Duration {
		db := OpenStore(b, b.TempDir(), nil)
		start := time.Now()
		write(db)
		took := time.Since(start)
		Must(b, db.Close())
		return took
	}
	var batches, loader time.Duration
	for b.Loop() {
		batches += timed(func(db *winnow.DB) {
			var batch winnow.Batch
			fill(func(key, value []byte) {
				if batch.Put(key, value); batch.Len() == 1000 {
					Must(b, db.Write(&batch))
					batch.Reset()
				}
			})
			Must(b, db.Sync())
		})
		loader += timed(func(db *winnow.DB) {
			l := db.NewLoader()
			fill(func(key, value []byte) { Must(b, l.Put(key, value)) })
			Must(b, l.Commit(context.Background()))
		})
	}
	b.ReportMetric(float64(batches)/float64(b.N*keys), "batch-ns/key")
	b.ReportMetric(float64(loader)/float64(b.N*keys), "load-ns/key")
	b.ReportMetric(float64(batches)/float64(loader), "ratio")
}

// BenchmarkDense compares Filter.Dense with the default in compacted stores of two million keys. The
// stores take turns, and each one's quickest turn counts.
func BenchmarkDense(b *testing.B) {
	const keys, lookups = 2_000_000, 200_000
	shape := workload.CounterKeys(16)
	values := workload.NewValues(100, 0.5)
	var stores [2]*winnow.DB
	var key, value []byte
	for i := range stores {
		stores[i] = OpenStore(b, b.TempDir(), &winnow.Options{Filter: winnow.FilterOptions{Dense: i == 1}})
		for k := range uint64(keys) {
			key = shape.Append(key[:0], 2*k)
			value = values.Append(value[:0], key)
			Must(b, stores[i].Put(key, value))
		}
		Must(b, stores[i].Compact(b.Context(), winnow.Range{}))
	}
	get := func(odd uint64) func(*winnow.DB) {
		return func(db *winnow.DB) {
			for range lookups {
				key = shape.Append(key[:0], 2*rand.Uint64N(keys)+odd)
				if _, err := db.GetAppend(value[:0], key); (err != nil) != (odd == 1) {
					b.Fatalf("%s: %v", key, err)
				}
			}
		}
	}
	tasks := map[string]func(*winnow.DB){
		"compact": func(db *winnow.DB) { Must(b, db.Compact(b.Context(), winnow.Range{})) },
		"present": get(0),
		"absent":  get(1),
	}
	times := map[string][2][]time.Duration{}
	for b.Loop() {
		for name, task := range tasks {
			turns := times[name]
			for i, db := range stores {
				start := time.Now()
				task(db)
				turns[i] = append(turns[i], time.Since(start))
			}
			times[name] = turns
		}
	}
	for name, turns := range times {
		b.ReportMetric(float64(slices.Min(turns[1]))/float64(slices.Min(turns[0])), name+"-ratio")
	}
}
