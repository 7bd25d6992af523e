package read

import (
	"bytes"
	"iter"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// walk takes the key's operands from newest to oldest, and then its put, if it has one. After own,
// which may be nil, it starts in r.source.
func (r *resolver) walk(own iter.Seq[*base.Entry]) error {
	more := own == nil || r.walkOwn(own)
	mems, runs := r.View.Mems, r.keyspace.Version.Runs
	for i := r.source; i < len(mems) && more; i++ {
		if t := mems[i].In(r.keyspace.ID); t != nil {
			more = r.walkMemtable(t)
		}
	}
	first := max(r.source-len(mems), 0)
	if r.first.Table != nil {
		more = r.walkTable(first, r.first)
		first++
	}
	if more {
		r.probes.hashes = sstable.Hashes{}
		r.probes.locateRuns(runs, r.key, first)
	}
	for i := first; i < len(runs) && more; i++ {
		var step Step
		r.err = r.askRun(r.key, &r.probes, i, &step)
		more = r.err == nil && r.walkTable(i, step)
	}
	return r.err
}

// take reports whether the walk goes on after e, given the newest range deletion in its source.
func (r *resolver) take(e *base.Entry, own bool, deletedBefore uint64) bool {
	if e.Seq < deletedBefore || e.Kind == base.KindDelete {
		return false
	}
	if r.copying {
		return r.copyPart(e) && e.Kind == base.KindMerge
	}
	return r.add(e, own) && e.Kind == base.KindMerge
}

func (r *resolver) deletedBefore(tombstones *base.Tombstones) uint64 {
	if t := tombstones.Find(r.key, r.Seq); t != nil {
		return t.Seq
	}
	return 0
}

func (r *resolver) walkOwn(own iter.Seq[*base.Entry]) bool {
	for e := range own {
		if !r.take(e, true, 0) {
			return false
		}
	}
	return true
}

func (r *resolver) walkMemtable(t *memtable.Table) bool {
	hash, deletedBefore := memtable.HashIn(r.keyspace.ID, r.key), r.deletedBefore(t.Tombstones())
	if r.query.Trace != nil {
		r.trace(Step{Outcome: r.judge(r.key, t.Get(r.key, hash, r.Seq, &r.entry), NotThere, t.Tombstones())})
	}
	for e := range t.Versions(r.key, hash, r.Seq, &r.entry) {
		if !r.take(e, false, deletedBefore) {
			return false
		}
	}
	return deletedBefore == 0
}

// walkTable goes on from step, which has left in r.entry what it found in a run.
func (r *resolver) walkTable(run int, step Step) bool {
	if r.trace(step); !step.Outcome.final() || step.Outcome == Deleted {
		return step.Outcome != Deleted
	}
	it := r.blocks.of(run, r.many)
	deletedBefore := r.deletedBefore(it.Reader().Tombstones())
	defer r.stats.TakeReads(&it.Reads)
	for e := &r.entry; e != nil && bytes.Equal(e.Key, r.key); e = it.Next() {
		if !r.take(e, false, deletedBefore) {
			return false
		}
		if step.Table.OldVersions == 0 {
			break
		}
	}
	r.err = step.Table.NoteError(it.Err())
	return r.err == nil && deletedBefore == 0
}
