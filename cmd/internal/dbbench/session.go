package dbbench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/dbbench/report"
	"github.com/winnow/winnow/internal/workload"
)

// A session carries out a plan.
type session struct {
	*plan
	ctx          context.Context
	store        *store
	outputs      *outputs
	text, stderr io.Writer
	seeds        workload.Rand // one for each thread of each benchmark, so that reads do not replay writes
	run          report.Run
	versions     *versions // of the writes since the last wipe

	empty    bool // nothing has been written since the last wipe
	complete bool // every key below --num is in the store, so "not found" is a wrong answer
}

// run runs the benchmarks. However they end, it writes the results so far and cleans up.
func (p *plan) run(ctx context.Context, stdout, stderr io.Writer) (err error) {
	s := &session{plan: p, ctx: ctx, text: stdout, stderr: stderr, seeds: workload.NewRand(uint64(p.seed))}
	if p.json || p.benchstat {
		s.text = stderr
	}
	s.store = &store{home: p.home, families: p.families, options: storeOptions(p.config)}
	defer func() { err = errors.Join(err, s.store.close(), p.home.release()) }()
	if err := p.home.claim(p.useExisting); err != nil {
		return refusal{err}
	}
	if s.outputs, err = createOutputs(p.config); err != nil {
		return refusal{err}
	}
	defer func() { err = errors.Join(err, s.outputs.close()) }()
	if err := s.open(); err != nil {
		return refusal{err}
	}
	s.run = report.Run{Setup: s.setup(), Results: []report.Result{}}
	err = s.runAll()
	s.run.Interrupted = ctx.Err() != nil
	if s.run.Interrupted && errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(err, s.finish(stdout, err))
}

func (s *session) open() error {
	if !s.useExisting {
		return s.wipe()
	}
	s.forgetVersions()
	s.store.options.MustExist = true
	s.store.options.ReadOnly = s.home.foreign
	if s.operator != s.home.contents.Operator { // it gets its first one now, and for good
		return s.store.reopen(s.saveLayout)
	}
	return s.store.open()
}

func (s *session) wipe() error {
	s.empty = true
	s.complete = false
	s.forgetVersions()
	return s.store.reopen(func() error { return s.home.wipe(s.compressionRatio) }, s.saveLayout)
}

// saveLayout notes in the marker what a later run has to open the store with.
func (s *session) saveLayout() error {
	s.home.contents.Families, s.home.contents.Operator = s.families, s.operator
	return s.home.save()
}

func (s *session) forgetVersions() {
	s.versions = newVersions(max(s.num, s.ycsb.Records), uint64(s.seed))
}

func (s *session) runAll() error {
	if err := s.print(s.run.Setup.Text()); err != nil {
		return err
	}
	for _, e := range s.list {
		if err := s.runEntry(e); err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return nil
}

func (s *session) runOne(b benchmark) error {
	switch {
	case b.show != nil:
		return s.print(b.show(s))
	case b.call != nil:
		return s.timeCall(b)
	}
	if err := s.prepare(b); err != nil {
		return err
	}
	return s.runJob(b.name, b.job(s))
}

// prepare brings the store, untimed, into the state in which a benchmark starts.
func (s *session) prepare(b benchmark) (err error) {
	sync := s.sync || b.is(syncs)
	resync := s.store.options.Sync != sync
	s.store.options.Sync = sync
	switch {
	case b.is(fills) && !s.empty:
		err = s.wipe()
	case resync:
		err = s.store.reopen()
	}
	if err == nil && b.is(onYCSB) && s.home.contents.YCSB != s.wantedRecords() {
		err = s.runJob("ycsbload", ycsbLoad(s))
	}
	// The default list is meant to show the filters, and only tables have filters.
	if err == nil && b.is(reads) && !s.given["benchmarks"] && !s.home.foreign {
		err = errors.Join(s.flush(), s.waitForCompaction())
	}
	if err == nil && b.is(reads) && s.cold {
		err = s.store.reopen(s.home.evict)
	}
	return err
}

// runJob measures a job and prints its result. The marker is saved before the job, so that it
// allows for whatever gets written, and after it, with what is now known to be there.
func (s *session) runJob(name string, j job) error {
	writes := j.values != nil
	if writes {
		c := &s.home.contents
		c.LargestValue = max(c.LargestValue, int64(j.values.Size()))
		c.EmptyValues = c.EmptyValues || j.values.Size() == 0
		s.empty = false
		if err := s.home.save(); err != nil {
			return err
		}
	}
	result, err := s.measure(name, j)
	if err == nil && j.finished != nil && !result.Partial {
		j.finished()
		err = s.home.save()
	}
	if err != nil {
		return err
	}
	return errors.Join(s.record(result), s.ctx.Err())
}

func (s *session) timeCall(b benchmark) error {
	before := s.store.counters()
	start := time.Now()
	if err := b.call(s); err != nil {
		return err
	}
	seconds := max(time.Since(start), 1).Seconds()
	return s.record(report.Result{
		Name: b.name, Threads: 1, Operations: 1, Maintenance: true,
		Seconds: seconds, MicrosPerOp: seconds * 1e6, OpsPerSec: 1 / seconds,
		Counters: s.store.counters().Minus(before),
	})
}

func (s *session) record(r report.Result) error {
	tree := s.store.tree()
	r.BitsPerKey = tree.BitsPerKey
	s.run.Results = append(s.run.Results, r)
	text := r.Text()
	if r.Lookups > 0 && len(tree.Tables) == 0 && tree.MemtableBytes > 0 && !s.empty {
		text += "    note:    the store has no tables yet; list flush first to bring the filters in\n"
	}
	if s.histogram {
		for _, l := range r.Latencies {
			text += l.Text()
		}
	}
	return s.print(text)
}

func (s *session) finish(stdout io.Writer, failure error) (err error) {
	s.run.Totals = s.store.counters()
	s.run.Tree = s.store.tree()
	if failure != nil {
		s.run.Error = failure.Error()
	}
	if s.statistics {
		err = s.print(s.run.Totals.Text())
	}
	switch {
	case s.json:
		err = errors.Join(err, report.WriteJSON(stdout, &s.run))
	case s.benchstat:
		err = errors.Join(err, report.WriteBenchstat(stdout, &s.run))
	}
	return errors.Join(err, s.outputs.finish(&s.run))
}

func (s *session) print(text string) error {
	_, err := io.WriteString(s.text, text)
	return err
}

func (s *session) flush() error             { return s.store.db.Flush() }
func (s *session) waitForCompaction() error { return s.store.db.WaitForCompaction(s.ctx) }
func (s *session) reopen() error            { return s.store.reopen() }
func (s *session) statsText() string        { return s.store.tree().StatsText(s.store.counters()) }
func (s *session) memoryText() string       { return s.store.tree().MemoryText() }
func (s *session) levelText() string        { return s.store.tree().LevelText() }
func (s *session) tableText() string        { return s.store.tree().TableText() }

func (s *session) compact() error {
	for _, k := range s.store.db.Stats().Keyspaces {
		if err := s.compactRange(k.Name, winnow.Range{}); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) compactRange(keyspace string, keys winnow.Range) error {
	space, err := s.store.db.Keyspace(keyspace, nil)
	if err != nil {
		return err
	}
	return space.Compact(s.ctx, keys)
}

// compactLevel0 compacts, in each keyspace, the range that the tables of level 0 span.
func (s *session) compactLevel0() error {
	spans := make(map[string]winnow.Range)
	for _, t := range s.store.db.Tables() {
		if t.Level > 0 {
			continue
		}
		span, ok := spans[t.Keyspace]
		if !ok || bytes.Compare(t.Range.Start, span.Start) < 0 {
			span.Start = t.Range.Start
		}
		if !ok || t.Range.End == nil || span.End != nil && bytes.Compare(t.Range.End, span.End) > 0 {
			span.End = t.Range.End
		}
		spans[t.Keyspace] = span
	}
	for keyspace, span := range spans {
		if err := s.compactRange(keyspace, span); err != nil {
			return err
		}
	}
	return nil
}

// each visits a range outside any measurement.
func (s *session) each(space *winnow.Keyspace, keys winnow.Range, visit func(key, value []byte) error) error {
	for entry, err := range space.Scan(keys) {
		if err == nil {
			err = cmp.Or(visit(entry.Key, entry.Value), s.ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
