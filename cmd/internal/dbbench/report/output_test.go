package report

import (
	"math"
	"strings"
	"testing"
)

func TestResultLineIsDBBenchs(t *testing.T) {
	r := Result{Name: "readrandom", Operations: 1000, Seconds: 0.25, MicrosPerOp: 250, OpsPerSec: 4000}
	const plain = "readrandom   :     250.000 micros/op 4000 ops/sec 0.250 seconds 1000 operations;"
	if got, _, _ := strings.Cut(r.Text(), "\n"); got != plain {
		t.Errorf("got  %q\nwant %q", got, plain)
	}
	r.MBPerSec, r.Found, r.Lookups, r.BitsPerKey = 12.34, 632, 1000, 10
	r.Counters = Counters{Probes: 2000, Skips: 1350, FalsePositives: 18, BlocksRead: 650, CacheHits: 325, UserBytesWritten: 10, LogBytesWritten: 12, TableBytesWritten: 8}
	want := plain + `   12.3 MB/s (632 of 1000 found)
    filters: 2,000 probes, 1,350 tables skipped (67.50%), 18 false positives (wasted reads), 10.0 bits per key
    work:    0.650 blocks read per op (50.00% from memory), write amplification 2.00
`
	if got := r.Text(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func evenLatency(t *testing.T) Latency {
	t.Helper()
	h := NewHistogram()
	for nanos := int64(1); nanos <= 2000; nanos++ {
		if err := h.RecordValue(nanos); err != nil {
			t.Fatal(err)
		}
	}
	return Summarise("read", h)
}

func TestHistogramIsDBBenchs(t *testing.T) {
	text := evenLatency(t).Text()
	for _, want := range []string{
		"Microseconds per read:\nCount: 2000 Average: 1.0005  StdDev: 0.58\n",
		"Min: 0  Median: 1.0000  Max: 2\n",
		"Percentiles: P50: 1.00 P75: 1.50 P99: 1.98 P99.9: 2.00 P99.99: 2.00\n",
		"(     0.5,       1 ]      500  25.000%  50.000% #####\n",
		"(       1,       2 ]     1000  50.000% 100.000% ##########\n",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}

func TestBenchstatLeavesOutInterruptedBenchmarks(t *testing.T) {
	var b strings.Builder
	err := WriteBenchstat(&b, &Run{Setup: Setup{OS: "linux", Arch: "arm64", CPU: "M"}, Results: []Result{
		{Name: "fillseq", Threads: 2, Operations: 10, MicrosPerOp: 0.25, MBPerSec: 100},
		{Name: "readseq", Threads: 2, Operations: 10, Partial: true},
	}})
	want := "goos: linux\ngoarch: arm64\ncpu: M\nBenchmarkWinnow/fillseq-2\t10\t250.0 ns/op\t104.86 MB/s\n"
	if err != nil || b.String() != want {
		t.Errorf("got %q, %v; want %q", b.String(), err, want)
	}
}

func TestMarkupStaysTextInThePage(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	run := &Run{
		Setup: Setup{Args: []string{markup}, Data: markup, Warnings: []string{markup}},
		Error: markup,
		Results: []Result{{
			Name: "readrandom", Counters: Counters{Probes: 3, Skips: 2},
			Timeline: []Sample{{0, 0}, {0.5, 10}}, Latencies: []Latency{evenLatency(t)},
		}},
		Tree: Tree{
			Levels: []Level{{Tables: 1, Bytes: 5}},
			Tables: []Table{{Start: []byte(markup), End: []byte(markup + "\x1b\xff")}},
		},
	}
	var b strings.Builder
	if err := WriteHTML(&b, run); err != nil {
		t.Fatal(err)
	}
	// html/template writes ZgotmplZ in place of a value that it distrusts.
	for _, bad := range []string{"<script", "\x1b", "\xff", "ZgotmplZ", "NaN", "Inf", "://"} {
		if strings.Contains(b.String(), bad) {
			t.Errorf("the page holds %q", bad)
		}
	}
	if want := `<code>&#34;&gt;&lt;script&gt;alert(1)&lt;/script&gt;\x1b\xff</code>`; !strings.Contains(b.String(), want) {
		t.Errorf("the page lacks %s", want)
	}
}

func TestOverlappingTablesGetLanesOfTheirOwn(t *testing.T) {
	table := func(level int, start, end string) Table {
		return Table{Level: level, Start: []byte(start), End: []byte(end)}
	}
	got := lanes([]Table{table(0, "a", "d"), table(0, "b", "e"), table(6, "a", "c"), table(6, "c", "e")})
	if len(got) != 3 || len(got[2].Tables) != 2 {
		t.Fatalf("got lanes %+v", got)
	}
	if last := got[2].Tables[1]; math.Abs(last.Left-50) > 1e-9 || math.Abs(last.Width-50) > 1e-9 {
		t.Errorf("the last table is at %v%% and %v%% wide, want the right half", last.Left, last.Width)
	}
}
