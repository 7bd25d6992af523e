package proc

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// PeakLiveHeap runs work and returns the most bytes that a collection found live meanwhile. It
// makes the collector run after every few percent of growth, so work is slower than usual.
func PeakLiveHeap(work func() error) (int64, error) {
	const growthPercent = 3
	defer debug.SetGCPercent(debug.SetGCPercent(growthPercent))
	done := make(chan error)
	go func() { done <- work() }()
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	var peak int64
	for {
		select {
		case <-ticker.C:
			peak = max(peak, liveHeap())
		case err := <-done:
			return max(peak, liveHeap()), err
		}
	}
}

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
