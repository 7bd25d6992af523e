package read

import (
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// A lookup finds keys in one state. Its user holds a pin, and calls finish.
type lookup struct {
	tree.ReadState
	keyspace *manifest.Keyspace
	reader   *Reader
	query    Query
	stats    *metrics.Stripe
	skips    [manifest.Levels]int32 // not yet in stats
	blocks   *blockReaders          // nil until a filter says maybe
	time     int64                  // for expiry, if timed
	timed    bool
	entry    base.Entry // what find found, until the next find or finish

	// For a key with operands:
	source   int       // that has the newest, counting the memtables and then the runs
	resolver *resolver // nil until it is needed
	until    int64     // when the first of its parts expires

	many     bool // each run keeps its last block
	pausing  bool // find returns needsBlock instead of reading one
	pausedAt int  // in this run
}

// find goes through the memtables and runs from newest to oldest, and stops at the first
// that has anything to say about key.
func (l *lookup) find(key []byte, p *probes) (Outcome, error) {
	for i, m := range l.View.Mems {
		var hit bool
		var tombstones *base.Tombstones
		if t := m.In(l.keyspace.ID); t != nil {
			hit, tombstones = t.Get(key, p.memHash, l.Seq, &l.entry), t.Tombstones()
		}
		if !hit && tombstones == nil && l.query.Trace == nil {
			continue
		}
		outcome := l.judge(key, hit, NotThere, tombstones)
		if outcome == Operand {
			l.source = i
			return l.resolve(key, nil, nil)
		}
		if l.trace(Step{Outcome: outcome}); outcome.final() {
			return outcome, nil
		}
	}
	return l.findInRuns(key, p, 0)
}

func (l *lookup) findInRuns(key []byte, p *probes, from int) (Outcome, error) {
	for i := l.skipRuns(p, from); i < len(l.keyspace.Version.Runs); i = l.skipRuns(p, i+1) {
		var step Step
		if err := l.askRun(key, p, i, &step); err != nil {
			return NotThere, err
		}
		if step.Outcome == Operand {
			l.source = len(l.View.Mems) + i
			return l.resolve(key, nil, &step)
		}
		if l.trace(step); step.Outcome.final() {
			return step.Outcome, nil
		}
	}
	return NotThere, nil
}

// skipRuns returns the first run, from the i'th on, that its probe alone does not rule out. It is
// askRun's usual case, without the step that a trace needs.
func (l *lookup) skipRuns(p *probes, i int) int {
	if l.query.Trace != nil {
		return i
	}
	runs := l.keyspace.Version.Runs
	for ; i < min(len(runs), len(p.runs)); i++ {
		at := &p.runs[i]
		if at.table == nil {
			continue
		}
		if at.reader == nil || at.reader.Tombstones() != nil {
			break
		}
		if verdict := at.reader.Ask(at.Probe); verdict != sstable.Absent {
			at.verdict, at.asked = verdict, true
			break
		}
		l.skips[runs[i].Level]++
	}
	return i
}

// askRun sets step to what the i'th run has of key.
func (l *lookup) askRun(key []byte, p *probes, i int, step *Step) error {
	run := l.keyspace.Version.Runs[i]
	at, err := p.run(i, run, key)
	if err != nil {
		return err
	}
	if *step = (Step{Run: run, Table: at.table, Outcome: OutOfRange}); at.table == nil {
		return nil
	}
	if err := l.findInTable(key, i, at, step); err != nil {
		return at.table.NoteError(err)
	}
	return nil
}

// findInTable asks the filter, and reads a block only if it has to.
func (l *lookup) findInTable(key []byte, run int, at *probe, step *Step) error {
	hit, miss := false, FilterSaidNo
	switch verdict := at.ask(); {
	case verdict == sstable.Absent:
		l.skips[step.Run.Level]++
	case l.pausing:
		l.pausedAt = run
		step.Outcome = needsBlock
		return nil
	default:
		it := l.blockReader(run, at.reader)
		e := it.Get(key)
		step.Reads = l.stats.TakeReads(&it.Reads)
		if err := it.Err(); err != nil {
			return err
		}
		if hit, miss = e != nil, NotThere; hit {
			l.entry = *e
		}
		if verdict == sstable.Maybe {
			miss = FalsePositive
			l.reader.countMaybe(l.stats, step.Run.Level, hit)
		}
	}
	step.Outcome = l.judge(key, hit, miss, at.reader.Tombstones())
	return nil
}

// judge weighs what one memtable or table had for key against its range deletions.
func (l *lookup) judge(key []byte, hit bool, miss Outcome, tombstones *base.Tombstones) Outcome {
	if tombstones != nil {
		if t := tombstones.Find(key, l.Seq); t != nil && (!hit || t.Seq > l.entry.Seq) {
			return Deleted
		}
	}
	switch {
	case !hit:
		return miss
	case l.entry.Kind == base.KindDelete:
		return Deleted
	case l.entry.Kind == base.KindMerge:
		return Operand
	case l.entry.Expiry != base.Never && l.entry.Expiry <= l.now():
		return Expired
	}
	return Found
}

// appendValue appends the value that find has found to dst. After an error it returns dst.
func (l *lookup) appendValue(dst []byte) ([]byte, error) {
	if l.entry.Kind != base.KindBlob {
		return append(dst, l.entry.Value...), nil
	}
	l.stats.Blobs.Add(1)
	return l.keyspace.Version.Blobs.Read(dst, l.entry.Value)
}

// now reads the clock only for a key that expires, and then only once.
func (l *lookup) now() int64 {
	if !l.timed {
		l.time = l.reader.parts.Tree.Clock.Now()
		l.timed = true
	}
	return l.time
}

func (l *lookup) trace(step Step) {
	if l.query.Trace != nil {
		l.record(step)
	}
}

func (l *lookup) record(step Step) {
	if step.Outcome == Found && l.entry.Kind == base.KindBlob {
		step.Blob, _ = blob.ParseRef(l.entry.Value)
	}
	*l.query.Trace = append(*l.query.Trace, step)
}

// blockReaders are the buffers that lookups decode blocks into.
type blockReaders struct{ byRun []sstable.Iterator }

// of returns the iterator for a run. Unless many is set, all runs have the same.
func (b *blockReaders) of(run int, many bool) *sstable.Iterator {
	if !many {
		run = 0
	}
	for len(b.byRun) <= run {
		b.byRun = append(b.byRun, sstable.Iterator{})
	}
	return &b.byRun[run]
}

var blockReaderPool = sync.Pool{New: func() any { return new(blockReaders) }}

func (l *lookup) blockReader(run int, r *sstable.Reader) *sstable.Iterator {
	if l.blocks == nil {
		l.blocks = blockReaderPool.Get().(*blockReaders)
	}
	it := l.blocks.of(run, l.many)
	if it.KeysOnly = l.query.KeyOnly && l.query.Trace == nil; it.Reader() != r {
		it.Init(r, l.Seq)
	}
	return it
}

func (l *lookup) finish() {
	for level := range l.skips {
		if n := l.skips[level]; n > 0 {
			l.stats.Levels[level].Skips.Add(int64(n))
		}
	}
	if l.resolver != nil {
		l.resolver.release()
	}
	l.releaseBlocks()
}

func (l *lookup) releaseBlocks() {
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
