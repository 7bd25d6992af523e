package engine

import (
	"math"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// Query says how to look a key up.
type Query struct {
	Snapshot *Snapshot // nil for the present
	Txn      *Txn      // instead of Snapshot
	KeyOnly  bool
	Trace    *[]Step // if not nil, gets a step for each memtable and run
}

// Get appends the value of key to dst, and returns it with its expiry, or ErrNotFound.
func (e *Engine) Get(dst, key []byte, q Query) (value []byte, expiry int64, err error) {
	if q.Txn != nil {
		return q.Txn.get(dst, key, q)
	}
	value, expiry, _, err = e.get(dst, key, q)
	return value, expiry, err
}

// get also returns the sequence number at which it read.
func (e *Engine) get(dst, key []byte, q Query) (value []byte, expiry int64, seq uint64, err error) {
	if len(key) > base.MaxKeySize {
		return dst, 0, 0, base.TooLarge("key", int64(len(key)), base.MaxKeySize)
	}
	pin := e.pins.Enter()
	defer pin.Leave()
	for before := int64(math.MinInt64); ; {
		l := lookup{engine: e, query: q, stats: &e.stats.stripes[pin.Stripe]}
		if l.moment, err = e.tree.now(q.Snapshot); err != nil {
			return dst, 0, 0, err
		}
		var p probes
		p.locate(l.view, key)
		p.prefetch(l.view)
		if err = l.find(key, &p); err == nil && !q.KeyOnly {
			dst = append(dst, l.entry.Value...)
		}
		l.finish()
		// The clock is read after the key. If that has only just expired, a write in
		// between may have renewed it in time.
		if !l.timed || err == nil || l.entry.Expiry <= before || e.tree.visible.Load() == l.seq {
			return dst, l.entry.Expiry, l.seq, err
		}
		if before = l.time; q.Trace != nil {
			*q.Trace = nil
		}
	}
}

// probes is one key's cache lines: its bucket in each memtable, and its
// block in the filter of each of the first runs.
type probes struct {
	memHash uint64
	hashes  sstable.Hashes
	runs    [8]probe
}

type probe struct {
	table  *manifest.Table // nil if no table of the run could hold the key
	reader *sstable.Reader // nil if the table is not open
	sstable.Probe
}

func (p *probes) locate(v *view, key []byte) {
	if len(v.mems) > 0 {
		p.memHash = memtable.Hash(key)
	}
	for i, run := range v.version.Runs[:min(len(p.runs), len(v.version.Runs))] {
		p.runs[i].locate(run, key, &p.hashes)
	}
}

func (p *probes) prefetch(v *view) {
	for _, m := range v.mems {
		m.Prefetch(p.memHash)
	}
	for i := range min(len(p.runs), len(v.version.Runs)) {
		p.runs[i].Prefetch()
	}
}

func (p *probe) locate(run *manifest.Run, key []byte, hashes *sstable.Hashes) {
	if p.table, p.reader = run.Find(key), nil; p.table != nil {
		if p.reader = p.table.Opened(); p.reader != nil {
			p.Probe = p.reader.Locate(key, hashes)
		}
	}
}

// run returns the probe for the i'th run, with its table opened.
func (p *probes) run(i int, run *manifest.Run, key []byte) (*probe, error) {
	at := &p.runs[min(i, len(p.runs)-1)]
	if i >= len(p.runs) {
		at.locate(run, key, &p.hashes)
	}
	if at.table != nil && at.reader == nil {
		if _, err := at.table.Reader(); err != nil {
			return nil, err
		}
		at.locate(run, key, &p.hashes)
	}
	return at, nil
}

// A lookup finds keys at one moment. Its user holds a pin, and calls finish.
type lookup struct {
	moment
	engine *Engine
	query  Query
	stats  *stripe
	blocks *blockReaders // nil until a filter says maybe
	many   bool          // whether each run keeps its last block
	time   int64         // for expiry, if timed
	timed  bool
	entry  base.Entry // what find found, until the next find or finish
}

// find goes through the memtables and runs from newest to oldest, and stops at the first
// that has anything to say about key. It returns nil if that is a live value.
func (l *lookup) find(key []byte, p *probes) error {
	for _, m := range l.view.mems {
		hit := m.Get(key, p.memHash, l.seq, &l.entry)
		if !hit && m.Tombstones() == nil && l.query.Trace == nil {
			continue
		}
		outcome := l.judge(key, hit, NotThere, m.Tombstones())
		if l.trace(Step{Outcome: outcome}); outcome.final() {
			return outcome.err()
		}
	}
	for i, run := range l.view.version.Runs {
		at, err := p.run(i, run, key)
		if err != nil {
			return err
		}
		step := Step{Run: run, Table: at.table, Outcome: OutOfRange}
		if at.table != nil {
			if err := l.findInTable(key, i, at, &step); err != nil {
				return err
			}
		}
		if l.trace(step); step.Outcome.final() {
			return step.Outcome.err()
		}
	}
	return base.ErrNotFound
}

// findInTable asks the filter, and reads a block only if it has to.
func (l *lookup) findInTable(key []byte, run int, at *probe, step *Step) error {
	counts, hit, miss := &l.stats.levels[step.Run.Level], false, FilterSaidNo
	if verdict := at.reader.Ask(at.Probe); verdict == sstable.Absent {
		counts.skips.Add(1)
	} else {
		it := l.blockReader(run, at.reader)
		e := it.Get(key)
		step.Reads = l.stats.take(&it.Reads)
		if err := it.Err(); err != nil {
			return err
		}
		if hit, miss = e != nil, NotThere; hit {
			l.entry = *e
		}
		if verdict == sstable.Maybe {
			miss = FalsePositive
			l.engine.countMaybe(counts, step.Run, hit)
		}
	}
	step.Outcome = l.judge(key, hit, miss, at.reader.Tombstones())
	return nil
}

// judge weighs what one memtable or table had for key against its range deletions.
func (l *lookup) judge(key []byte, hit bool, miss Outcome, tombstones *base.Tombstones) Outcome {
	if tombstones != nil {
		if span := tombstones.Find(key, l.seq); span != nil && (!hit || span.Seq > l.entry.Seq) {
			return Deleted
		}
	}
	switch {
	case !hit:
		return miss
	case l.entry.Kind == base.KindDelete:
		return Deleted
	case l.entry.Expiry != base.Never && l.entry.Expiry <= l.now():
		return Expired
	}
	return Found
}

// now reads the clock only for a key that expires, and then only once.
func (l *lookup) now() int64 {
	if s := l.query.Snapshot; s != nil {
		return s.time
	}
	if !l.timed {
		l.time, l.timed = l.engine.clock.now(), true
	}
	return l.time
}

func (l *lookup) trace(step Step) {
	if l.query.Trace != nil {
		*l.query.Trace = append(*l.query.Trace, step)
	}
}

// blockReaders are the buffers that lookups decode blocks into.
type blockReaders struct{ byRun []sstable.Iterator }

var blockReaderPool = sync.Pool{New: func() any { return new(blockReaders) }}

func (l *lookup) blockReader(run int, r *sstable.Reader) *sstable.Iterator {
	if l.blocks == nil {
		l.blocks = blockReaderPool.Get().(*blockReaders)
	}
	if !l.many {
		run = 0
	}
	for len(l.blocks.byRun) <= run {
		l.blocks.byRun = append(l.blocks.byRun, sstable.Iterator{})
	}
	it := &l.blocks.byRun[run]
	if it.Reader() != r {
		it.Init(r, l.seq)
	}
	return it
}

func (l *lookup) finish() {
	if l.blocks == nil {
		return
	}
	for i := range l.blocks.byRun {
		if it := &l.blocks.byRun[i]; it.Reader() != nil {
			it.Release()
		}
	}
	blockReaderPool.Put(l.blocks)
}
