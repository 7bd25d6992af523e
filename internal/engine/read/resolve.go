package read

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/merge/operand"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// A resolver makes the value of a key whose newest entry is an operand. Every read uses it.
//
// The value is the merge of the key's parts: its last put and the operands since, as far as they
// have not expired.
type resolver struct {
	lookup
	key    []byte
	probes probes
	fold   operand.Fold
	blob   []byte

	merged    merged
	memo      merged // the last value that was remembered for the key
	parts     int
	walked    int  // entries of the store
	needsTime bool // a part expires, and the lookup has no time
	err       error
}

// merged is a key's value as of one of its operands.
type merged struct {
	value  []byte
	seq    uint64
	length uint64 // of the chain of entries that it was made from
	expiry int64  // the latest of its parts
	// It holds from the last expiry of a part that is left out, until the first of one that is not.
	from, until int64
}

var resolverPool = sync.Pool{New: func() any { return new(resolver) }}

// resolve follows the outcome Operand. It leaves in l.entry a put with the key's value, unless the
// query is KeyOnly. If not nil, own yields a transaction's writes to key, which come first.
func (l *lookup) resolve(key []byte, own iter.Seq[*base.Entry]) (Outcome, error) {
	plain := own == nil && l.query.Trace == nil
	if plain && l.query.KeyOnly && l.entry.Expiry == base.Never {
		return Found, nil
	}
	var memo merged
	var newest uint64
	if l.query.Trace == nil {
		memo, newest = l.recall(key)
	}
	if plain && memo.seq == l.entry.Seq {
		return l.found(memo, false), nil
	}
	r := l.resolverFor(key)
	r.memo, r.merged = memo, merged{expiry: math.MinInt64, from: math.MinInt64, until: base.Never}
	r.fold.Reset(l.keyspace.Operator)
	err := r.walk(own, r.add)
	if err == nil && r.parts > 0 && !r.needsTime && !l.query.KeyOnly {
		r.merged.value, err = r.fold.Finish()
	}
	switch {
	case err != nil:
		return NotThere, fmt.Errorf("%w (key %.100q)", err, r.key)
	case r.needsTime:
		return needsTime, nil
	case r.parts == 0:
		return Expired, nil
	case own == nil && !l.query.KeyOnly && r.walked >= worthRemembering:
		r.merged.length += uint64(r.walked)
		r.remember(newest)
	}
	return l.found(r.merged, own != nil), nil
}

func (l *lookup) found(m merged, hasOwn bool) Outcome {
	l.entry.Kind, l.entry.Value, l.entry.Expiry = base.KindPut, m.value, m.expiry
	if !l.query.KeyOnly || hasOwn {
		l.until = m.until
	}
	return Found
}

// resolverFor returns the lookup's resolver. It is apart from the lookup, which so stays off the heap.
func (l *lookup) resolverFor(key []byte) *resolver {
	if l.resolver == nil {
		l.resolver = resolverPool.Get().(*resolver)
	}
	r := l.resolver
	if l.blocks != nil { // which may have the first operand's block
		r.releaseBlocks()
		r.blocks, l.blocks = l.blocks, nil
	}
	r.ReadState, r.reader, r.keyspace, r.query, r.stats = l.ReadState, l.reader, l.keyspace, l.query, l.stats
	r.time, r.timed, r.many, r.source = l.time, l.timed, l.many, l.source
	r.key = append(r.key[:0], key...)
	r.parts, r.walked, r.needsTime, r.err = 0, 0, false, nil
	return r
}

func (r *resolver) release() {
	r.finish()
	r.fold.Reset(nil)
	if cap(r.blob) > maxBuffer {
		r.blob = nil
	}
	r.lookup, r.probes, r.merged, r.memo = lookup{}, probes{}, merged{}, merged{}
	resolverPool.Put(r)
}

// add takes the key's next older entry, which is a put or an operand, and reports whether it wants more.
func (r *resolver) add(e *base.Entry, own bool) bool {
	m := &r.merged
	if !own {
		if r.walked++; r.walked == 1 {
			m.seq = e.Seq
		}
		if e.Kind == base.KindMerge && e.Seq == r.memo.seq {
			m.from, m.until = max(m.from, r.memo.from), min(m.until, r.memo.until)
			m.length = r.memo.length
			r.addPart(r.memo.value, r.memo.expiry)
			return false
		}
	}
	if e.Expiry != base.Never {
		if r.needsTime = !r.timed; r.needsTime {
			return false
		}
		if e.Expiry <= r.time {
			m.from = max(m.from, e.Expiry)
			return true
		}
	}
	if !own {
		m.until = min(m.until, e.Expiry)
	}
	if r.query.KeyOnly {
		r.addPart(nil, e.Expiry)
		return e.Expiry != base.Never || r.query.Trace != nil
	}
	if e.Kind == base.KindMerge && !r.keyspace.Operator.Usable() {
		r.err = r.keyspace.Operator.Err()
	} else if value := r.valueOf(e); r.err == nil {
		r.addPart(value, e.Expiry)
	}
	return r.err == nil
}

func (r *resolver) addPart(value []byte, expiry int64) {
	r.parts++
	r.merged.expiry = max(r.merged.expiry, expiry)
	if !r.query.KeyOnly {
		r.err = r.fold.Add(value, 0)
	}
}

func (r *resolver) valueOf(e *base.Entry) []byte {
	if e.Kind != base.KindBlob {
		return e.Value
	}
	r.stats.Blobs.Add(1)
	r.blob, r.err = r.keyspace.Version.Blobs.Read(r.blob[:0], e.Value)
	return r.blob
}

// walk gives visit the key's operands from newest to oldest, and then its put, if it has one. It
// starts in r.source.
func (r *resolver) walk(own iter.Seq[*base.Entry], visit func(e *base.Entry, own bool) bool) error {
	// more reports whether the walk goes on after e, given the newest range deletion in its source.
	more := func(e *base.Entry, own bool, deletedBefore uint64) bool {
		return e.Seq >= deletedBefore && e.Kind != base.KindDelete && visit(e, own) && e.Kind == base.KindMerge
	}
	if own != nil {
		for e := range own {
			if !more(e, true, 0) {
				return r.err
			}
		}
	}
	mems, runs := r.View.Mems, r.keyspace.Version.Runs
	for i := r.source; i < len(mems); i++ {
		if t := mems[i].In(r.keyspace.ID); t != nil && !r.walkMemtable(t, more) {
			return r.err
		}
	}
	first := max(r.source-len(mems), 0)
	r.probes.hashes = sstable.Hashes{}
	r.probes.locateRuns(runs, r.key, first)
	for i := first; i < len(runs); i++ {
		if goOn, err := r.walkRun(i, more); err != nil {
			return err
		} else if !goOn {
			break
		}
	}
	return r.err
}

func (r *resolver) deletedBefore(tombstones *base.Tombstones) uint64 {
	if t := tombstones.Find(r.key, r.Seq); t != nil {
		return t.Seq
	}
	return 0
}

func (r *resolver) walkMemtable(t *memtable.Table, more func(*base.Entry, bool, uint64) bool) bool {
	hash, deletedBefore := memtable.HashIn(r.keyspace.ID, r.key), r.deletedBefore(t.Tombstones())
	if r.query.Trace != nil {
		r.trace(Step{Outcome: r.judge(r.key, t.Get(r.key, hash, r.Seq, &r.entry), NotThere, t.Tombstones())})
	}
	for e := range t.Versions(r.key, hash, r.Seq, &r.entry) {
		if !more(e, false, deletedBefore) {
			return false
		}
	}
	return deletedBefore == 0
}

func (r *resolver) walkRun(i int, more func(*base.Entry, bool, uint64) bool) (bool, error) {
	var step Step
	at, err := r.askRun(r.key, &r.probes, i, &step)
	if err != nil {
		return false, err
	}
	if r.trace(step); !step.Outcome.final() || step.Outcome == Deleted {
		return step.Outcome != Deleted, nil
	}
	it, deletedBefore := r.blockReader(i, at.reader), r.deletedBefore(at.reader.Tombstones())
	defer r.stats.TakeReads(&it.Reads)
	for e := &r.entry; e != nil && bytes.Equal(e.Key, r.key); e = it.Next() {
		if !more(e, false, deletedBefore) {
			return false, nil
		}
		if at.table.OldVersions == 0 {
			break
		}
	}
	return deletedBefore == 0, at.table.NoteError(it.Err())
}
