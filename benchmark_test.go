package winnow

import (
	"context"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/workload"
)

// BenchmarkBulkLoad compares the loader with batches of 1,000, on ten million sorted keys.
// Each ends when its keys are durable.
func BenchmarkBulkLoad(b *testing.B) {
	const keys = 10_000_000
	shape, values := workload.CounterKeys(16), workload.NewValues(100, 0.5)
	fill := func(put func(key, value []byte)) {
		var key, value []byte
		for i := range uint64(keys) {
			key = shape.Append(key[:0], i)
			value = values.Append(value[:0], key)
			put(key, value)
		}
	}
	timed := func(write func(*DB)) time.Duration {
		db := openStore(b, b.TempDir(), nil)
		start := time.Now()
		write(db)
		took := time.Since(start)
		must(b, db.Close())
		return took
	}
	var batches, loader time.Duration
	for b.Loop() {
		batches += timed(func(db *DB) {
			var batch Batch
			fill(func(key, value []byte) {
				if batch.Put(key, value); batch.Len() == 1000 {
					must(b, db.Write(&batch))
					batch.Reset()
				}
			})
			must(b, db.Sync())
		})
		loader += timed(func(db *DB) {
			l := db.NewLoader()
			fill(func(key, value []byte) { must(b, l.Put(key, value)) })
			must(b, l.Commit(context.Background()))
		})
	}
	b.ReportMetric(float64(batches)/float64(b.N*keys), "batch-ns/key")
	b.ReportMetric(float64(loader)/float64(b.N*keys), "load-ns/key")
	b.ReportMetric(float64(batches)/float64(loader), "ratio")
}
