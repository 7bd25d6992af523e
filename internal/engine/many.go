package engine

import (
	"bytes"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// groupSize is how many keys have their cache lines in flight together.
const groupSize = 8

// GetMany returns the value of each key at one moment, or nil for one that is absent.
//
// It first sifts the keys through the filters in groups. Those that some filter passes
// are then looked up in order, so that keys in one block share its read.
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
	var skips [manifest.Levels]int64
	var group [groupSize]probes
	for from := 0; from < len(keys); from += groupSize {
		keys := keys[from:min(from+groupSize, len(keys))]
		if i := slices.IndexFunc(keys, func(key []byte) bool { return len(key) > base.MaxKeySize }); i >= 0 {
			return nil, base.TooLarge("key", int64(len(keys[i])), base.MaxKeySize)
		}
		pin, err := l.engine.shelf.Cache.Enter()
		if err != nil {
			return nil, err
		}
		for i, key := range keys {
			group[i].hashes = sstable.Hashes{}
			group[i].locate(l.view, key)
		}
		for i := range keys {
			group[i].prefetch(l.view)
		}
		for i, key := range keys {
			if before := skips; !l.surelyAbsent(key, &group[i], &skips) {
				passed, skips = append(passed, from+i), before // find will count them
			}
		}
		pin.Leave()
	}
	for level, n := range skips {
		if n > 0 {
			l.stats.levels[level].skips.Add(n)
		}
	}
	return passed, nil
}

func (l *lookup) surelyAbsent(key []byte, p *probes, skips *[manifest.Levels]int64) bool {
	for _, m := range l.view.mems {
		if m.Get(key, p.memHash, l.seq, &l.entry) {
			return false
		}
	}
	for i, run := range l.view.version.Runs {
		at, err := p.run(i, run, key)
		if err != nil || at.table != nil && at.reader.Ask(at.Probe) != sstable.Absent {
			return false // find will meet the error too, if it matters
		}
		if at.table != nil {
			skips[run.Level]++
		}
	}
	return true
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
