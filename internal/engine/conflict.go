package engine

import (
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// errFlushed means that writes which a read set must be checked against have left the memtables.
var errFlushed = errors.New("a flush overtook the commit")

// A commit that flushes have overtaken this often checks the tables under the committer's lock.
const maxOvertaken = 3

// A readSet is what a conditional write has read, and when.
//
// The store keeps no record of writes for its sake. Every entry has a sequence number, and
// a transaction's snapshot keeps compactions from dropping or renumbering the newer ones.
// So the store itself says whether anything changed, however long the transaction was open.
type readSet struct {
	since  uint64 // nothing that was read changed up to this write
	expiry int64  // the earliest among the keys that were found
	keys   [][]byte
	spans  []*base.Range

	overtaken int
}

// reach extends the span of a scan to the key that it has arrived at. An entry that is
// newer than the transaction is its own write, whose expiry is no conflict.
func (r *readSet) reach(span *base.Range, e *base.Entry, reverse bool) {
	if e.Seq <= r.since {
		r.expiry = min(r.expiry, e.Expiry)
	}
	if reverse {
		span.Start = append(span.Start[:0], e.Key...)
	} else {
		span.End = append(append(span.End[:0], e.Key...), 0)
	}
}

// validate runs under the committer's lock, and so reads only memory, unless that is the
// only way for the commit ever to end.
func (c *committer) validate(r *readSet) error {
	if r.expiry != base.Never && r.expiry <= c.clock.now() {
		return base.ErrConflict
	}
	if r.since == c.lastSeq {
		return nil
	}
	pin := c.pins.Enter()
	v := c.tree.view.Load()
	flushed := r.since < v.flushedSeq
	changed := !flushed && r.changedInMemory(v)
	pin.Leave()
	switch {
	case flushed && r.overtaken < maxOvertaken:
		r.overtaken++
		return errFlushed
	case flushed: // no memtable can be added now, so this ends
		if err := r.catchUp(c.tree); err != nil {
			return err
		}
		return c.validate(r)
	case changed:
		c.unsynced.Wait() // the next attempt must be able to see what it lost to
		return base.ErrConflict
	}
	return nil
}

func (r *readSet) changedInMemory(v *view) bool {
	var e base.Entry
	for _, m := range v.mems {
		seq, tombstones := base.MaxSeq, m.Tombstones()
		if m.frozen.Load() {
			if seq = m.lastSeq; seq <= r.since {
				break
			}
		}
		for _, key := range r.keys {
			if m.Get(key, memtable.Hash(key), seq, &e) && e.Seq > r.since {
				return true
			}
			if span := tombstones.Find(key, seq); span != nil && span.Seq > r.since {
				return true
			}
		}
		if len(r.spans) > 0 {
			var it memtable.Iterator
			it.Init(m.Table, seq)
			for _, span := range r.spans {
				if r.changedIn(&it, tombstones, *span) {
					return true
				}
			}
		}
	}
	return false
}

func (r *readSet) changedIn(it base.Iterator, tombstones *base.Tombstones, span base.Range) bool {
	if span.Empty() {
		return false
	}
	for e := it.SeekGE(span.Start); e != nil && base.Below(e.Key, span.End); e = it.Next() {
		if e.Seq > r.since {
			return true
		}
	}
	return tombstones.NewerIn(span, r.since)
}

// catchUp checks the reads against tables. It needs no lock.
func (r *readSet) catchUp(t *tree) error {
	h, err := t.hold(nil)
	if err != nil {
		return err
	}
	defer t.release(h)
	spans := make([]base.Range, 0, len(r.keys)+len(r.spans))
	for _, key := range r.keys {
		spans = append(spans, base.Range{Start: key, End: base.Successor(key)})
	}
	for _, span := range r.spans {
		spans = append(spans, *span)
	}
	for _, run := range h.view.version.Runs {
		if err := r.checkRun(run, spans); err != nil {
			return err
		}
	}
	r.since = max(r.since, h.view.flushedSeq)
	return nil
}

func (r *readSet) checkRun(run *manifest.Run, spans []base.Range) error {
	var it sstable.Iterator
	for _, span := range spans {
		for _, t := range run.Overlapping(span) {
			if t.LastSeq() <= r.since {
				continue
			}
			reader, err := t.Reader()
			if err != nil {
				return err
			}
			if it.Init(reader, base.MaxSeq); r.changedIn(&it, reader.Tombstones(), span) {
				return base.ErrConflict
			}
			if it.Err() != nil {
				return it.Err()
			}
		}
	}
	return nil
}

// PutIf commits op if decide, given the key's present state, says so. Nothing else
// changes the key in between. The store is read without a lock, so decide may run again.
func (e *Engine) PutIf(op base.Entry, keyOnly bool, decide func(value []byte, found bool) bool) (bool, error) {
	if err := errors.Join(base.CheckLimits(&op), e.writable()); err != nil {
		return false, err
	}
	keepExpiry := op.Expiry == base.KeepExpiry
	for {
		value, expiry, seq, err := e.get(nil, op.Key, Query{KeyOnly: keyOnly})
		if errors.Is(err, base.ErrNotFound) {
			expiry = base.Never
		} else if err != nil {
			return false, err
		}
		if !decide(value, err == nil) {
			return false, nil
		}
		if keepExpiry {
			op.Expiry = expiry
		}
		err = e.committer.commit(&op, batch.Batch{}, &readSet{since: seq, expiry: expiry, keys: [][]byte{op.Key}})
		if !errors.Is(err, base.ErrConflict) && !errors.Is(err, errFlushed) {
			return err == nil, err
		}
	}
}
