package report

import (
	"fmt"
	"math"
	"slices"
)

// RepeatsText returns db_bench's summary of two or more runs of a benchmark.
func RepeatsText(runs []Result) string {
	var opsPerSec, mbPerSec []float64
	for _, r := range runs {
		opsPerSec = append(opsPerSec, r.OpsPerSec)
		mbPerSec = append(mbPerSec, r.MBPerSec)
	}
	ops, mb := spreadOf(opsPerSec), spreadOf(mbPerSec)
	mean := fmt.Sprintf("%s [AVG    %d runs] : %d (± %d) ops/sec", runs[0].Name, len(runs), int64(ops.mean), int64(ops.margin))
	median := fmt.Sprintf("%s [MEDIAN %d runs] : %d ops/sec", runs[0].Name, len(runs), int64(ops.median))
	if mb.mean > 0 {
		mean += fmt.Sprintf("; %6.1f (± %.1f) MB/sec", mb.mean, mb.margin)
		median += fmt.Sprintf("; %6.1f MB/sec", mb.median)
	}
	return mean + "\n" + median + "\n"
}

// A spread describes a sample. Its margin is that of the mean at 95% confidence, if errors are normal.
type spread struct{ mean, margin, median float64 }

// spreadOf sorts the sample.
func spreadOf(sample []float64) (s spread) {
	n := len(sample)
	for _, x := range sample {
		s.mean += x / float64(n)
	}
	variance := 0.0
	for _, x := range sample {
		variance += (x - s.mean) * (x - s.mean) / float64(n-1)
	}
	const standardErrors = 1.959964
	s.margin = standardErrors * math.Sqrt(variance/float64(n))
	slices.Sort(sample)
	s.median = (sample[(n-1)/2] + sample[n/2]) / 2
	return s
}
