package engine

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// groupSize is how many keys have their cache lines in flight together.
const groupSize = 32

// A keySet has a bit for each key of a group.
type keySet uint64

func firstKeys(n int) keySet { return 1<<n - 1 }

func (s keySet) all(yield func(int) bool) {
	for s != 0 && yield(bits.TrailingZeros64(uint64(s))%groupSize) {
		s &= s - 1
	}
}

// GetMany returns the value of each key at one moment, or nil for one that is absent.
//
// It first sifts the keys through the filters in groups, a run at a time. Those that some
// filter passes are then looked up in order, so that keys in one block share its read.
func (e *Engine) GetMany(keys [][]byte, q Query) ([][]byte, error) {
	if q.Txn != nil {
		return q.Txn.getMany(keys)
	}
	h, now, err := e.holdWithTime(q.Snapshot)
	if err != nil {
		return nil, err
	}
	defer e.tree.release(h)
	l := lookup{moment: h.moment, engine: e, query: q, stats: &e.stats.stripes[h.stripe], many: true, time: now, timed: true}
	defer l.finish()
	passed, err := l.sift(keys, make([]int, 0, 64))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(passed, func(a, b int) int { return bytes.Compare(keys[a], keys[b]) })
	values := make([][]byte, len(keys))
	for _, i := range passed {
		if values[i], err = l.value(keys[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// sift appends to passed the indexes of the keys that may be present.
func (l *lookup) sift(keys [][]byte, passed []int) ([]int, error) {
	for from := 0; from < len(keys); from += groupSize {
		group := keys[from:min(from+groupSize, len(keys))]
		if i := slices.IndexFunc(group, func(key []byte) bool { return len(key) > base.MaxKeySize }); i >= 0 {
			return nil, base.TooLarge("key", int64(len(group[i])), base.MaxKeySize)
		}
		pin, err := l.engine.shelf.Cache.Enter()
		if err != nil {
			return nil, err
		}
		absent := l.absentFromRuns(group, l.absentFromMemtables(group))
		pin.Leave()
		for i := range (firstKeys(len(group)) &^ absent).all {
			passed = append(passed, from+i)
		}
	}
	return passed, nil
}

func (l *lookup) absentFromMemtables(group [][]byte) keySet {
	absent := firstKeys(len(group))
	if len(l.view.mems) == 0 {
		return absent
	}
	var hashes [groupSize]uint64
	for i, key := range group {
		hashes[i] = memtable.Hash(key)
	}
	for _, m := range l.view.mems {
		for _, hash := range hashes[:len(group)] {
			m.Prefetch(hash)
		}
		for i, key := range group {
			if m.Get(key, hashes[i], l.seq, &l.entry) {
				absent &^= 1 << i
			}
		}
	}
	return absent
}

// absentFromRuns returns those of the given keys that every run rules out. It counts the skips
// for them alone, since find will ask again about the others.
func (l *lookup) absentFromRuns(group [][]byte, absent keySet) keySet {
	var (
		hashes [groupSize]sstable.Hashes
		probes [groupSize]probe
		runs   = l.view.version.Runs
		asked  = make([]keySet, 0, 16) // by run
	)
	for _, run := range runs {
		var inRange keySet
		for i := range absent.all {
			if probes[i].locate(run, group[i], &hashes[i]); probes[i].table != nil {
				inRange |= 1 << i
			}
		}
		for i := range inRange.all {
			probes[i].Prefetch()
		}
		for i := range inRange.all {
			// If the table is not open, find will open it.
			if p := &probes[i]; p.reader == nil || p.reader.Ask(p.Probe) != sstable.Absent {
				absent &^= 1 << i
			}
		}
		asked = append(asked, inRange)
	}
	for i, run := range runs {
		l.stats.levels[run.Level].skips.Add(int64(bits.OnesCount64(uint64(asked[i] & absent))))
	}
	return absent
}

// value returns a copy of key's value, or nil if it is absent.
func (l *lookup) value(key []byte) ([]byte, error) {
	pin, err := l.engine.shelf.Cache.Enter()
	if err != nil {
		return nil, err
	}
	defer pin.Leave()
	var p probes
	p.locate(l.view, key)
	if err := l.find(key, &p); errors.Is(err, base.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return append([]byte{}, l.entry.Value...), nil
}
