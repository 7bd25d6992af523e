package report

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// MaxLatency is the longest time that a histogram can record.
const MaxLatency = 24 * time.Hour

// NewHistogram returns a histogram of nanoseconds, good to three digits.
func NewHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, int64(MaxLatency), 3) }

// Latency sums up, in microseconds, how long one kind of call took.
type Latency struct {
	Operation string  `json:"operation"`
	Count     int64   `json:"count"`
	Sampled   bool    `json:"sampled"`   // only some of the calls were timed
	Corrected bool    `json:"corrected"` // times run from when a call was due, not from when it began
	Mean      float64 `json:"mean_micros"`
	StdDev    float64 `json:"stddev_micros"`
	Min       float64 `json:"min_micros"`
	P50       float64 `json:"p50_micros"`
	P75       float64 `json:"p75_micros"`
	P90       float64 `json:"p90_micros"`
	P99       float64 `json:"p99_micros"`
	P999      float64 `json:"p99_9_micros"`
	P9999     float64 `json:"p99_99_micros"`
	Max       float64 `json:"max_micros"`

	buckets []bucket
}

// A bucket counts the calls that took more than from and at most to nanoseconds.
type bucket struct{ from, to, count int64 }

// Summarise reads a histogram from [NewHistogram].
func Summarise(operation string, h *hdrhistogram.Histogram) Latency {
	at := func(percentile float64) float64 { return micros(h.ValueAtPercentile(percentile)) }
	return Latency{
		Operation: operation,
		Count:     h.TotalCount(),
		Mean:      h.Mean() / 1000,
		StdDev:    h.StdDev() / 1000,
		Min:       micros(h.Min()),
		P50:       at(50),
		P75:       at(75),
		P90:       at(90),
		P99:       at(99),
		P999:      at(99.9),
		P9999:     at(99.99),
		Max:       micros(h.Max()),
		buckets:   buckets(h),
	}
}

// buckets regroups a histogram coarsely enough to print, leaving out the empty groups.
func buckets(h *hdrhistogram.Histogram) []bucket {
	var all []bucket
	for _, bar := range h.Distribution() {
		if bar.Count == 0 {
			continue
		}
		if len(all) == 0 || bar.From > all[len(all)-1].to {
			from, to := roundBounds(float64(max(bar.From, 1)))
			all = append(all, bucket{from: int64(from), to: int64(to)})
		}
		all[len(all)-1].count += bar.Count
	}
	return all
}

// roundBounds returns the neighbours in the series 1, 2, 5, 10, 20… for which below < x <= above.
func roundBounds(x float64) (below, above float64) {
	decade := math.Pow10(int(math.Floor(math.Log10(x))))
	below = decade / 2
	for _, step := range []float64{1, 2, 5} {
		if x <= step*decade {
			return below, step * decade
		}
		below = step * decade
	}
	return below, 10 * decade
}

func micros(nanos int64) float64 { return float64(nanos) / 1000 }
