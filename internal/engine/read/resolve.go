package read

import (
	"fmt"
	"iter"
	"math"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/merge/operand"
)

// A resolver makes the value of a key whose newest entry is an operand. Every read uses it.
//
// The value is the merge of the key's parts: its last put and the operands since, as far as they
// have not expired. For a query that is KeyOnly it finds only the latest expiry, which needs no time.
type resolver struct {
	lookup
	key    []byte
	probes probes
	first  Step // in which the lookup found the newest operand, if that was in a table
	fold   operand.Fold
	blob   []byte

	merged    merged
	memo      merged // the last that was remembered for the key
	walked    int    // entries of the store
	stored    int64  // the latest expiry among those
	needsTime bool   // a part expires, and the lookup has no time
	err       error

	copying bool // the parts go to copied as they are, in place of fold
	copied  []byte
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

func (m *merged) timeless() bool { return m.from == math.MinInt64 && m.until == base.Never }

var resolverPool = sync.Pool{New: func() any { return new(resolver) }}

// resolve follows the outcome Operand. It leaves in l.entry a put with the key's value, unless the
// query is KeyOnly. If not nil, own yields a transaction's writes to key, which come first.
// If not nil, first is the step in which a table gave the operand.
func (l *lookup) resolve(key []byte, own iter.Seq[*base.Entry], first *Step) (Outcome, error) {
	plain := own == nil && l.query.Trace == nil
	if plain && l.query.KeyOnly && l.entry.Expiry == base.Never {
		return Found, nil
	}
	var memo merged
	var newest uint64
	if l.query.Trace == nil {
		memo, newest = l.recall(key)
	}
	switch {
	case memo.seq != 0 && !memo.timeless() && !l.timed:
		return needsTime, nil
	case plain && memo.seq == l.entry.Seq:
		return l.found(memo), nil
	}
	r := l.resolverFor(key)
	if r.memo = memo; first != nil {
		r.first, r.entry = *first, l.entry
	}
	err := r.walk(own)
	if err == nil && !r.needsTime {
		r.merged.value, err = r.fold.Finish()
	}
	switch {
	case err != nil:
		return NotThere, fmt.Errorf("%w (key %.100q)", err, r.key)
	case r.needsTime:
		return needsTime, nil
	case plain && r.walked >= worthRemembering:
		r.merged.length += uint64(r.walked)
		r.remember(newest)
	}
	outcome := l.found(r.merged)
	if own != nil && l.query.KeyOnly && r.stored > l.time {
		l.until = r.stored
	}
	return outcome, nil
}

func (l *lookup) found(m merged) Outcome {
	l.entry.Kind, l.entry.Value, l.entry.Expiry, l.until = base.KindPut, m.value, m.expiry, m.until
	if m.expiry == math.MinInt64 || m.expiry != base.Never && m.expiry <= l.now() {
		return Expired
	}
	return Found
}

// resolverFor returns the lookup's resolver. It is apart from the lookup, which so stays off the heap.
func (l *lookup) resolverFor(key []byte) *resolver {
	if l.resolver == nil {
		l.resolver = resolverPool.Get().(*resolver)
	}
	r := l.resolver
	if l.blocks != nil { // which stand on the first operand
		r.releaseBlocks()
		r.blocks, l.blocks = l.blocks, nil
	}
	r.ReadState, r.reader, r.keyspace, r.query, r.stats = l.ReadState, l.reader, l.keyspace, l.query, l.stats
	r.time, r.timed, r.many, r.source = l.time, l.timed, l.many, l.source
	r.key = append(r.key[:0], key...)
	r.merged = merged{expiry: math.MinInt64, from: math.MinInt64, until: base.Never}
	r.walked, r.stored, r.needsTime, r.err = 0, math.MinInt64, false, nil
	r.first, r.copying = Step{}, false
	r.fold.Reset(l.keyspace.Operator)
	return r
}

func (r *resolver) release() {
	r.finish()
	r.fold.Reset(nil)
	if cap(r.blob) > maxBuffer {
		r.blob = nil
	}
	*r = resolver{key: r.key, fold: r.fold, blob: r.blob}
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
			r.addMemo()
			return false
		}
		r.stored = max(r.stored, e.Expiry)
	}
	if r.query.KeyOnly {
		m.expiry = max(m.expiry, e.Expiry)
		return e.Expiry != base.Never || r.query.Trace != nil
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
	if m.expiry = max(m.expiry, e.Expiry); !own {
		m.until = min(m.until, e.Expiry)
	}
	if e.Kind == base.KindMerge && !r.keyspace.Operator.Usable() {
		r.err = r.keyspace.Operator.Err()
	} else if value := r.valueOf(e); r.err == nil {
		r.err = r.fold.Add(value, 0)
	}
	return r.err == nil
}

func (r *resolver) addMemo() {
	m, memo := &r.merged, &r.memo
	m.from, m.until, m.length = max(m.from, memo.from), min(m.until, memo.until), memo.length
	m.expiry, r.stored = max(m.expiry, memo.expiry), max(r.stored, memo.expiry)
	if !r.query.KeyOnly && memo.expiry != math.MinInt64 { // or else it has no part
		r.err = r.fold.Add(memo.value, 0)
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
