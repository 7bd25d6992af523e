package read

import (
	"bytes"
	"iter"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/sstable"
)

// Query says how to look a key up.
type Query struct {
	Keyspace uint32
	KeyOnly  bool
	Snapshot *tree.Snapshot // nil for the present
	Trace    *[]Step        // if not nil, gets a step for each memtable and run
}

// Result is what a lookup tells besides a value.
type Result struct {
	Seq    uint64 // at which it read, also with ErrNotFound
	Expiry int64
	Until  int64 // when the answer changes by itself, which for a merged value may be before Expiry
}

// Get appends the value of key to dst, or returns ErrNotFound.
func (r *Reader) Get(dst, key []byte, q Query) ([]byte, Result, error) {
	if err := checkKey(key); err != nil {
		return dst, Result{}, err
	}
	t := r.parts.Tree
	pin := t.Pins.Enter()
	defer pin.Leave()
	for timed := false; ; timed = true {
		l := lookup{reader: r, query: q, stats: &r.parts.Counters.Stripes[pin.Stripe], until: base.Never}
		if err := l.begin(timed); err != nil {
			return dst, Result{}, err
		}
		var p probes
		p.locate(l.View, l.keyspace, key)
		p.prefetch(l.keyspace)
		outcome, err := l.find(key, &p)
		// The clock is read after the key. If that has only just expired, a write in
		// between may have renewed it in time.
		if outcome != needsTime && (outcome != Expired || timed || q.Snapshot != nil || t.Visible() == l.Seq) {
			return l.end(dst, outcome, err)
		}
		if l.finish(); q.Trace != nil {
			*q.Trace = nil
		}
	}
}

// GetBelow is Get for a key whose last writes in a transaction are operands. Own yields the
// transaction's writes to it, from newest to oldest.
func (r *Reader) GetBelow(dst, key []byte, q Query, own iter.Seq[*base.Entry]) ([]byte, Result, error) {
	pin := r.parts.Tree.Pins.Enter()
	defer pin.Leave()
	l := lookup{reader: r, query: q, stats: &r.parts.Counters.Stripes[pin.Stripe], until: base.Never}
	if err := l.begin(true); err != nil {
		return dst, Result{}, err
	}
	outcome, err := l.resolve(key, own, nil)
	dst, found, err := l.end(dst, outcome, err)
	found.Until = l.until // the expiry of its own writes is nothing that a transaction has read
	return dst, found, err
}

// begin takes the state to read. If timed is set, it also takes a time at which that was the present.
func (l *lookup) begin(timed bool) (err error) {
	t, s := l.reader.parts.Tree, l.query.Snapshot
	for before := int64(math.MinInt64); ; before = l.time {
		if l.ReadState, err = t.Read(s); err != nil {
			return err
		}
		if s != nil {
			l.time, l.timed = s.Time, true
		} else if timed {
			if l.time, l.timed = t.Clock.Now(), true; l.time != before && t.Visible() != l.Seq {
				continue
			}
		}
		l.keyspace, err = l.View.Keyspace(l.query.Keyspace)
		return err
	}
}

// end finishes a lookup of one key.
func (l *lookup) end(dst []byte, outcome Outcome, err error) ([]byte, Result, error) {
	if err == nil {
		err = outcome.err()
	}
	if err == nil && !l.query.KeyOnly {
		dst, err = l.appendValue(dst)
	}
	l.finish()
	return dst, Result{l.Seq, l.entry.Expiry, min(l.entry.Expiry, l.until)}, err
}

// groupSize is how many keys have their cache lines in flight together.
const groupSize = 16

// A pausedLookup is that of the key at an index, which has to read a block of a run.
type pausedLookup struct{ index, run int }

// GetMany returns the value of each key in one state, or nil for one that is absent.
//
// It takes the keys through the filters in groups, and pauses each lookup where a filter says maybe.
// Those go on in order of key, so that keys in one block share its read.
func (r *Reader) GetMany(keyspace uint32, keys [][]byte, s *tree.Snapshot) ([][]byte, error) {
	for _, key := range keys {
		if err := checkKey(key); err != nil {
			return nil, err
		}
	}
	ref, now, err := r.acquire(s)
	if err != nil {
		return nil, err
	}
	defer r.parts.Tree.Release(ref)
	l := lookup{ReadState: ref.ReadState, reader: r, stats: &r.parts.Counters.Stripes[ref.Stripe], many: true, time: now, timed: true}
	defer l.finish()
	l.query.Snapshot = s
	if l.keyspace, err = ref.View.Keyspace(keyspace); err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	paused, err := l.startAll(keys, values, make([]pausedLookup, 0, 64))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(paused, func(a, b pausedLookup) int { return bytes.Compare(keys[a.index], keys[b.index]) })
	for _, at := range paused {
		if values[at.index], err = l.resume(keys[at.index], at.run); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// startAll sets the values that need no block, and appends the other lookups to paused.
func (l *lookup) startAll(keys, values [][]byte, paused []pausedLookup) ([]pausedLookup, error) {
	l.pausing = true
	var group [groupSize]probes
	for from := 0; from < len(keys); from += groupSize {
		pin, err := l.reader.parts.Tree.Tables.Cache.Enter()
		if err != nil {
			return nil, err
		}
		keys := keys[from:min(from+groupSize, len(keys))]
		for i, key := range keys {
			group[i].hashes = sstable.Hashes{}
			group[i].locate(l.View, l.keyspace, key)
			group[i].prefetch(l.keyspace)
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			var outcome Outcome
			if outcome, err = l.find(keys[i], &group[i]); outcome == needsBlock {
				paused = append(paused, pausedLookup{from + i, l.pausedAt})
			}
			if err == nil && outcome == Found {
				values[from+i], err = l.appendValue([]byte{})
			}
		}
		pin.Leave()
		if err != nil {
			return nil, err
		}
	}
	l.pausing = false
	return paused, nil
}

func (l *lookup) resume(key []byte, run int) ([]byte, error) {
	pin, err := l.reader.parts.Tree.Tables.Cache.Enter()
	if err != nil {
		return nil, err
	}
	defer pin.Leave()
	var p probes
	p.locateRuns(l.keyspace.Version.Runs, key, run)
	outcome, err := l.findInRuns(key, &p, run)
	if err != nil || outcome != Found {
		return nil, err
	}
	return l.appendValue([]byte{})
}
