package winnow_test

import (
	"context"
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
