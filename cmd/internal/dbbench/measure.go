package dbbench

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/winnow/winnow/cmd/internal/dbbench/report"
	"github.com/winnow/winnow/internal/workload"
)

// unlimited is the count of a job that only time ends.
const unlimited = math.MaxInt64

// sampleEvery is how many calls share one that is timed, since reading the clock twice can cost as
// much as the call. It is prime, so that the samples do not line up with periodic work in the store.
const sampleEvery = 31

// A job of at most fewCalls calls has every call timed.
const fewCalls = 1000

// A step makes one call to the store, and adds what it did to its thread's tallies.
type step func() error

// A job is a benchmark with the flags filled in.
type job struct {
	start   func(*thread) step // called once on each thread
	beside  func(*thread) step // if set, one more thread, left out of the figures
	threads int64
	count   int64         // operations of each thread
	shared  bool          // count is instead divided among the threads
	limit   time.Duration // if set, the job ends after this long at the latest

	opsPerSec, bytesPerSec int64 // if set, the pace of all threads together

	values   *workload.Values // what the job writes; nil if it only reads
	slow     bool             // calls take so long that timing each one costs nothing
	finished func()           // if set, notes what the store holds after a whole run

	// If set, these run untimed, before the threads and after them, to check what those have written.
	before func() error
	audit  func([]*thread) error
}

// quota returns the operations that thread id has to do.
func (j *job) quota(id int64) int64 {
	if !j.shared || j.count == unlimited {
		return j.count
	}
	return (j.count + j.threads - 1 - id) / j.threads
}

// A measurement is a job while it runs.
type measurement struct {
	job
	threads []*thread
	every   int // one call in this many is timed
	began   time.Time
	ctx     context.Context
	cancel  context.CancelFunc
	stopped atomic.Bool // ctx is done; this is cheaper to ask
}

func (s *session) measure(name string, j job) (report.Result, error) {
	if j.before != nil {
		if err := j.before(); err != nil {
			return report.Result{}, err
		}
	}
	m := &measurement{job: j, every: sampleEvery}
	if s.histogram || s.store.options.Sync || j.slow || j.count <= fewCalls || m.paced() {
		m.every = 1
	}
	check := s.valueCheck()
	for id := range j.threads {
		m.threads = append(m.threads, s.newThread(id, j.quota(id), j.values, check))
	}
	var writer *thread
	if j.beside != nil {
		writer = s.newThread(j.threads, unlimited, j.values, check)
	}
	before := s.store.counters()
	mon := s.newMonitor(name, m)
	err := m.run(s.ctx, writer, s.writeRate, mon)

	result := m.result(name)
	result.Counters = s.store.counters().Minus(before)
	result.Timeline = mon.timeline.end(result.Seconds, result.Operations)
	result.Partial = s.ctx.Err() != nil
	if err == nil && j.audit != nil && !result.Partial {
		err = j.audit(m.threads)
		if errors.Is(err, context.Canceled) { // the figures are whole all the same
			err = nil
		}
	}
	for _, t := range m.threads {
		result.Checked += t.checked
	}
	return result, err
}

func (m *measurement) paced() bool { return m.opsPerSec > 0 || m.bytesPerSec > 0 }

// run runs the threads, with the writer and the monitor beside them, until they finish or one fails.
func (m *measurement) run(ctx context.Context, writer *thread, writerRate int64, mon *monitor) error {
	m.ctx, m.cancel = context.WithCancel(ctx)
	context.AfterFunc(m.ctx, func() { m.stopped.Store(true) })
	m.began = time.Now()
	if m.limit > 0 {
		defer time.AfterFunc(m.limit, m.cancel).Stop()
	}

	var (
		workers, others sync.WaitGroup
		failure         error
		once            sync.Once
	)
	fail := func(err error) {
		if err != nil {
			once.Do(func() { failure = err })
			m.cancel()
		}
	}
	others.Go(func() { fail(mon.watch()) })
	if writer != nil {
		others.Go(func() { fail(m.drive(writer, m.beside, newPacer(&writer.written, writerRate, 1))) })
	}
	for _, t := range m.threads {
		pace := newPacer(&t.written, m.bytesPerSec, m.job.threads)
		if m.opsPerSec > 0 {
			pace = newPacer(&t.ops, m.opsPerSec, m.job.threads)
		}
		workers.Go(func() { fail(m.drive(t, m.start, pace)) })
	}
	workers.Wait()
	m.cancel()
	others.Wait()
	return failure
}

// drive is the life of one thread.
func (m *measurement) drive(t *thread, start func(*thread) step, pace *pacer) (err error) {
	step := start(t)
	t.began = time.Since(m.began)
	for untilTimed := 0; err == nil && t.ops < t.quota && !m.stopped.Load(); untilTimed-- {
		if untilTimed > 0 && pace == nil {
			err = step()
			continue
		}
		if pace != nil && !pace.wait(m.ctx, m.began) {
			break
		}
		before := time.Since(m.began)
		err = step()
		took := time.Since(m.began) - before
		if pace != nil {
			took = pace.latency(took)
		}
		err = errors.Join(err, t.recordLatency(took))
		t.published.Store(t.ops)
		untilTimed = m.every
	}
	t.ended = time.Since(m.began)
	return errors.Join(err, t.closeIterator())
}

// result adds up the threads. As in db_bench, time per operation comes from the threads' own time
// and throughput from the wall clock.
func (m *measurement) result(name string) report.Result {
	r := report.Result{Name: name, Threads: len(m.threads)}
	var (
		busy, last time.Duration
		first      = time.Duration(math.MaxInt64)
		bytes      int64
	)
	for _, t := range m.threads {
		busy += t.ended - t.began
		first = min(first, t.began)
		last = max(last, t.ended)
		bytes += t.read + t.written
		r.Operations += t.ops
		r.Lookups += t.lookups
		r.Found += t.found
		r.Merges += t.merges
		r.Transactions += t.transactions
		r.Aborts += t.aborts
	}
	r.Seconds = max(last-first, 1).Seconds()
	r.OpsPerSec = float64(r.Operations) / r.Seconds
	r.MBPerSec = float64(bytes) / (1 << 20) / r.Seconds
	r.MicrosPerOp = r.PerOp(busy.Nanoseconds()) / 1000
	for c, name := range callNames {
		if merged := m.merge(call(c)); merged != nil {
			l := report.Summarise(name, merged)
			l.Sampled = m.every > 1
			l.Corrected = m.paced()
			r.Latencies = append(r.Latencies, l)
		}
	}
	return r
}

// merge gathers the threads' latencies of one kind of call into one of their histograms, or returns nil.
func (m *measurement) merge(c call) (merged *hdrhistogram.Histogram) {
	for _, t := range m.threads {
		switch h := t.latencies[c]; {
		case merged == nil:
			merged = h
		case h != nil:
			merged.Merge(h)
		}
	}
	return merged
}
