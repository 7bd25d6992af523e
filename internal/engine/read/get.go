package read

import (
	"bytes"
	"math"
	"slices"

	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/sstable"
)

// Query says how to look a key up.
type Query struct {
	Snapshot *tree.Snapshot // nil for the present
	KeyOnly  bool
	Trace    *[]Step // if not nil, gets a step for each memtable and run
}

// Get appends the value of key to dst, and returns it with its expiry, or ErrNotFound. It also
// returns the sequence number at which it read.
func (r *Reader) Get(dst, key []byte, q Query) (value []byte, expiry int64, seq uint64, err error) {
	if err := checkKey(key); err != nil {
		return dst, 0, 0, err
	}
	t := r.parts.Tree
	pin := t.Pins.Enter()
	defer pin.Leave()
	for before := int64(math.MinInt64); ; {
		l := lookup{reader: r, query: q, stats: &r.parts.Counters.Stripes[pin.Stripe]}
		if l.ReadState, err = t.Read(q.Snapshot); err != nil {
			return dst, 0, 0, err
		}
		var p probes
		p.locate(l.View, key)
		p.prefetch(l.View)
		outcome, err := l.find(key, &p)
		if err == nil {
			err = outcome.err()
		}
		if err == nil && !q.KeyOnly {
			dst, err = l.appendValue(dst)
		}
		l.finish()
		// The clock is read after the key. If that has only just expired, a write in
		// between may have renewed it in time.
		if !l.timed || outcome == Found || l.entry.Expiry <= before || t.Visible() == l.Seq {
			return dst, l.entry.Expiry, l.Seq, err
		}
		if before = l.time; q.Trace != nil {
			*q.Trace = nil
		}
	}
}

// groupSize is how many keys have their cache lines in flight together.
const groupSize = 16

// A pausedLookup is that of the key at an index, which has to read a block of a run.
type pausedLookup struct{ index, run int }

// GetMany returns the value of each key in one state, or nil for one that is absent.
//
// It takes the keys through the filters in groups, and pauses each lookup where a filter says maybe.
// Those go on in order of key, so that keys in one block share its read.
func (r *Reader) GetMany(keys [][]byte, s *tree.Snapshot) ([][]byte, error) {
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
			group[i].locate(l.View, key)
			group[i].prefetch(l.View)
		}
		for i := 0; i < len(keys) && err == nil; i++ {
			var outcome Outcome
			if outcome, err = l.find(keys[i], &group[i]); outcome == needsBlock {
				paused = append(paused, pausedLookup{from + i, l.pausedAt})
			}
			if err == nil {
				values[from+i], err = l.copyValue(outcome)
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
	p.locateRuns(l.View, key, run)
	outcome, err := l.findInRuns(key, &p, run)
	if err != nil {
		return nil, err
	}
	return l.copyValue(outcome)
}

func (l *lookup) copyValue(outcome Outcome) ([]byte, error) {
	if outcome != Found {
		return nil, nil
	}
	return l.appendValue([]byte{})
}
