package dbbench

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/winnow/winnow/cmd/internal/dbbench/report"
)

// A monitor watches a running job from its own goroutine. It samples the throughput, draws the
// progress bar, and writes the interval reports.
type monitor struct {
	m        *measurement
	s        *session
	timeline timeline
	bar      *progressbar.ProgressBar // nil unless standard error is a terminal

	rows      int64   // in the report file, from this job
	lastRow   int64   // the operations at the last row of the report file
	lastStats []int64 // each thread's operations at the last interval report
	statsAt   time.Duration
}

const barSteps = 1000

func (s *session) newMonitor(name string, m *measurement) *monitor {
	mon := &monitor{m: m, s: s, timeline: timeline{interval: 10 * time.Millisecond}, lastStats: make([]int64, len(m.threads))}
	if isTerminal(s.stderr) {
		mon.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(s.stderr),
			progressbar.OptionSetDescription(fmt.Sprintf("%-12s :", name)),
			progressbar.OptionSetWidth(30),
			progressbar.OptionSetElapsedTime(true))
	}
	return mon
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// watch returns when the job ends.
func (mon *monitor) watch() (err error) {
	defer mon.clearBar()
	samples := time.NewTicker(mon.timeline.interval)
	defer samples.Stop()
	rows := time.Tick(time.Duration(mon.s.csvInterval()) * time.Second)
	stats := time.Tick(time.Duration(mon.s.statsInterval) * time.Second)
	var frames <-chan time.Time
	if mon.bar != nil {
		frames = time.Tick(100 * time.Millisecond)
	}
	for err == nil {
		select {
		case <-samples.C:
			if mon.timeline.add(time.Since(mon.m.began).Seconds(), mon.operations()) {
				samples.Reset(mon.timeline.interval)
			}
		case <-frames:
			mon.drawBar()
		case <-rows:
			err = mon.addRow()
		case <-stats:
			err = mon.printStats()
		case <-mon.m.ctx.Done():
			return mon.addLastRow()
		}
	}
	return err
}

func (mon *monitor) operations() (n int64) {
	for _, t := range mon.m.threads {
		n += t.published.Load()
	}
	return n
}

func (mon *monitor) addRow() error {
	last := mon.lastRow
	mon.lastRow = mon.operations()
	mon.rows++
	return mon.s.outputs.addRow(mon.s.csvInterval(), mon.lastRow-last)
}

// addLastRow adds the row of an interval that ended together with the job, as under --duration.
func (mon *monitor) addLastRow() error {
	interval := time.Duration(mon.s.csvInterval()) * time.Second
	if interval == 0 || int64(time.Since(mon.m.began)/interval) <= mon.rows {
		return nil
	}
	return mon.addRow()
}

// printStats prints db_bench's line for each thread: the last interval, then the whole benchmark.
func (mon *monitor) printStats() error {
	mon.clearBar()
	elapsed := time.Since(mon.m.began)
	recent := (elapsed - mon.statsAt).Seconds()
	total := elapsed.Seconds()
	mon.statsAt = elapsed
	for i, t := range mon.m.threads {
		ops := t.published.Load()
		added := ops - mon.lastStats[i]
		mon.lastStats[i] = ops
		_, err := fmt.Fprintf(mon.s.stderr, "%s ... thread %d: (%d,%d) ops and (%.1f,%.1f) ops/second in (%.6f,%.6f) seconds\n",
			time.Now().Format("2006/01/02-15:04:05"), i, added, ops, float64(added)/recent, float64(ops)/total, recent, total)
		if err != nil {
			return err
		}
	}
	return nil
}

// drawBar shows the count or the time, whichever is nearer its end. A failure to draw it
// does not stop the run.
func (mon *monitor) drawBar() {
	var quota float64
	for id := range mon.m.job.threads {
		quota += float64(mon.m.quota(id))
	}
	done := float64(mon.operations()) / max(quota, 1)
	if mon.m.limit > 0 {
		done = max(done, float64(time.Since(mon.m.began))/float64(mon.m.limit))
	}
	_ = mon.bar.Set(min(int(done*barSteps), barSteps-1))
}

func (mon *monitor) clearBar() {
	if mon.bar != nil {
		_ = mon.bar.Clear()
	}
}

// A timeline keeps a bounded number of samples of a run of any length.
type timeline struct {
	samples  []report.Sample
	interval time.Duration
}

const maxSamples = 160

// add takes a sample. When the timeline is full it drops every other one, doubles the interval, and returns true.
func (t *timeline) add(seconds float64, operations int64) bool {
	t.samples = append(t.samples, report.Sample{Seconds: seconds, Operations: operations})
	if len(t.samples) < maxSamples {
		return false
	}
	for i := range maxSamples / 2 {
		t.samples[i] = t.samples[2*i+1]
	}
	t.samples = t.samples[:maxSamples/2]
	t.interval *= 2
	return true
}

// end adds the final sample, in place of any so close to it that the rate between them would be noise.
func (t *timeline) end(seconds float64, operations int64) []report.Sample {
	for n := len(t.samples); n > 0 && t.samples[n-1].Seconds > seconds-t.interval.Seconds()/2; n-- {
		t.samples = t.samples[:n-1]
	}
	return append(t.samples, report.Sample{Seconds: seconds, Operations: operations})
}
