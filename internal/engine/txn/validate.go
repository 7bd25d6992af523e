package txn

import (
	"context"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// A validation is the commit.Precondition that nothing in a read set has changed after write since.
//
// A few keys are looked up in the memtables under the commit lock. Anything more could hold other
// writers up, so it is checked without the lock, while a watch sees the writes that come meanwhile.
type validation struct {
	manager  *Manager
	reads    *readSet
	expiry   int64 // when the first thing that was found changes by itself
	since    uint64
	snapshot *tree.Snapshot // if nil, tables keep no trace of a write, and a flush counts as a conflict

	needsWatch bool
	watch      *commit.Watch
}

func (v *validation) commit(ctx context.Context, op *base.Entry, b *batch.Batch, claim *commit.Claim) error {
	defer func() { v.watch.End() }()
	return v.manager.Committer.Commit(ctx, op, b, v, claim)
}

// Prepare implements commit.Precondition.
func (v *validation) Prepare(ctx context.Context) (err error) {
	if v.expiry != base.Never && v.expiry <= v.manager.Tree.Clock.Now() {
		return base.ErrConflict
	}
	if !v.needsWatch {
		return nil
	}
	v.needsWatch = false
	v.watch.End()
	keys := commit.Keys{}.With(v.reads.allRanges(false))
	if v.watch, err = v.manager.Committer.Watch(ctx, keys); err != nil {
		return err
	}
	return v.checkUpTo(v.watch.Since)
}

// Check implements commit.Precondition.
func (v *validation) Check(lastSeq uint64) error {
	t := v.manager.Tree
	var keys, spans int
	for r := range v.reads.all() {
		if _, err := t.Peek().Keyspace(r.keyspace); err != nil {
			return err
		}
		keys, spans = keys+len(r.keys), spans+len(r.spans)
	}
	switch {
	case v.expiry <= t.Clock.Latest() || v.snapshot != nil && v.snapshot.Lost():
		return base.ErrConflict
	case v.watch != nil:
		err := v.watch.Check()
		v.needsWatch = err != nil
		return err
	case v.since == lastSeq || keys+spans == 0:
		return nil
	}
	pin := t.Pins.Enter()
	defer pin.Leave()
	view := t.Peek()
	if v.since < view.FlushedSeq || keys > fewKeys || spans > 0 {
		if v.snapshot == nil {
			return base.ErrConflict
		}
		v.needsWatch = true
		return commit.ErrPrepareAgain
	}
	for r := range v.reads.all() {
		if err := v.checkMemtables(view, r, nil, lastSeq); err != nil {
			return err
		}
	}
	return nil
}

// checkUpTo checks the writes up to the one numbered last, wherever they are by now.
func (v *validation) checkUpTo(last uint64) error {
	t := v.manager.Tree
	ref, err := t.Acquire(nil)
	if err != nil {
		return err
	}
	defer t.Release(ref)
	for r := range v.reads.all() {
		if err := v.checkKeyspace(ref.View, r, last); err != nil {
			return err
		}
	}
	return nil
}

func (v *validation) checkKeyspace(view *tree.View, reads *readSet, last uint64) error {
	k, err := view.Keyspace(reads.keyspace)
	if err != nil {
		return err
	}
	scanned := readSet{spans: reads.spans}
	var spans []base.Range
	for _, piece := range (commit.Keys{}).With(scanned.allRanges(false))[scanned.keyspace] {
		spans = append(spans, piece.Range)
	}
	if err := v.checkMemtables(view, reads, spans, last); err != nil || v.since >= view.FlushedSeq {
		return err
	}
	for _, run := range k.Version.Runs {
		if err := v.checkRun(run, reads.keys, spans); err != nil {
			return err
		}
	}
	return nil
}

func (v *validation) checkMemtables(view *tree.View, reads *readSet, spans []base.Range, last uint64) error {
	var e base.Entry
	for _, m := range view.Mems {
		upTo, t := min(last, m.LastSeq()), m.In(reads.keyspace)
		if t == nil || upTo <= max(v.since, m.After) {
			continue
		}
		tombstones := t.Tombstones()
		for _, key := range reads.keys {
			if t.Get(key, memtable.HashIn(reads.keyspace, key), upTo, &e) && e.Seq > v.since || v.deletedLater(tombstones, key, upTo) {
				return base.ErrConflict
			}
		}
		deleted := func(span base.Range) bool { return tombstones.NewerIn(span, v.since) }
		if slices.ContainsFunc(spans, deleted) || t.ChangedIn(spans, v.since, upTo) {
			return base.ErrConflict
		}
	}
	return nil
}

func (v *validation) deletedLater(tombstones *base.Tombstones, key []byte, upTo uint64) bool {
	t := tombstones.Find(key, upTo)
	return t != nil && t.Seq > v.since
}

func (v *validation) checkRun(run *manifest.Run, keys [][]byte, spans []base.Range) error {
	var it sstable.Iterator
	for _, key := range keys {
		if t := run.Find(key); t != nil && t.LastSeq() > v.since {
			if err := v.checkKey(&it, t, key); err != nil {
				return err
			}
		}
	}
	for _, span := range spans {
		for _, t := range run.Overlapping(span) {
			if t.LastSeq() <= v.since {
				continue
			}
			if err := v.checkSpan(&it, t, span); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkKey reads a block only if the table's filter passes key.
func (v *validation) checkKey(it *sstable.Iterator, t *manifest.Table, key []byte) error {
	pin, err := v.manager.Tree.Tables.Cache.Enter()
	if err != nil {
		return err
	}
	defer pin.Leave()
	r, err := t.Reader()
	switch {
	case err != nil:
		return err
	case v.deletedLater(r.Tombstones(), key, base.MaxSeq):
		return base.ErrConflict
	case r.Ask(r.Locate(key, new(sstable.Hashes))) == sstable.Absent:
		return nil
	}
	it.Init(r, base.MaxSeq)
	defer v.manager.Counters.Stripes[pin.Stripe].TakeReads(&it.Reads)
	if e := it.Get(key); e != nil && e.Seq > v.since {
		return base.ErrConflict
	}
	return t.NoteError(it.Err())
}

func (v *validation) checkSpan(it *sstable.Iterator, t *manifest.Table, span base.Range) error {
	r, err := t.Reader()
	if err != nil {
		return err
	}
	if r.Tombstones().NewerIn(span, v.since) {
		return base.ErrConflict
	}
	it.InitScan(r, base.MaxSeq)
	defer v.manager.Counters.Stripes[0].TakeReads(&it.Reads)
	for e := it.SeekGE(span.Start); e != nil && base.Below(e.Key, span.End); e = it.Next() {
		if e.Seq > v.since && e.Seq != base.MaxSeq { // which is a placeholder
			return base.ErrConflict
		}
	}
	return t.NoteError(it.Err())
}
