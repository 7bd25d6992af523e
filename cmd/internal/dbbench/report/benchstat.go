package report

import (
	"fmt"
	"io"
	"strings"
)

// WriteBenchstat writes the finished benchmarks in Go's benchmark format. It names none of the
// store's options, since benchstat would not compare runs that differ in them.
func WriteBenchstat(w io.Writer, run *Run) error {
	var b strings.Builder
	fmt.Fprintf(&b, "goos: %s\ngoarch: %s\ncpu: %s\n", run.Setup.OS, run.Setup.Arch, run.Setup.CPU)
	for _, r := range run.Results {
		if r.Partial || r.Operations == 0 {
			continue
		}
		fmt.Fprintf(&b, "BenchmarkWinnow/%s-%d\t%d\t%.1f ns/op", r.Name, r.Threads, r.Operations, r.MicrosPerOp*1000)
		if r.MBPerSec > 0 {
			fmt.Fprintf(&b, "\t%.2f MB/s", r.MBPerSec*mebibyte/1e6) // Go's MB is 10^6 bytes
		}
		c := r.Counters
		if r.Lookups > 0 {
			fmt.Fprintf(&b, "\t%.4f blocks/op\t%.4f wasted-reads/op", r.PerOp(c.BlocksRead), r.PerOp(c.FalsePositives))
		}
		if c.UserBytesWritten > 0 {
			fmt.Fprintf(&b, "\t%.3f write-amp", c.WriteAmplification())
		}
		b.WriteByte('\n')
	}
	_, err := io.WriteString(w, b.String())
	return err
}
