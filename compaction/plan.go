// Package compaction decides which tables to merge, and merges them.
//
// A Picker is a pure function from the shape of the tree to a Plan. A Job carries a
// plan out and returns new tables. Neither takes a lock of the store or changes it.
//
// A merge moves data down the tree. A trim rewrites one table where it is, without what
// newer runs hide, so it frees space at a cost, and in room, that is bounded by that table.
// Both carry references to blob files along unread, unless they collect those files.
//
// The package is a part of the store that is set out here to be read. Its
// signatures use internal types, so other modules have no use for it.
package compaction

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

const lastLevel = manifest.Levels - 1

// Plan is one compaction, flush or bulk load.
type Plan struct {
	Reason string
	Inputs []*manifest.Run // parts of runs, newest first
	Output manifest.Place
	// Move means that the inputs go to Output as they are.
	Move bool
	// Blobs are the files that a flush's own entries refer to.
	Blobs manifest.Blobs

	keyspace     *manifest.Keyspace // nil for a default one that has no operator
	manual       bool
	bounds       base.Range
	older        []*manifest.Run       // the runs beneath the output
	askOlder     bool                  // whether their filters are asked if a tombstone still hides anything
	newer        []*manifest.Run       // for a trim, the runs above the input
	spared       []*manifest.Table     // inputs that the job has left as they are
	collected    manifest.Blobs        // the files out of which it moves its values
	filter       sstable.FilterOptions // all but what the job knows
	tableSize    int64
	tableKeys    int64
	writeSize    int
	tombstones   int // about the most range tombstones in a table
	blobFileSize int64
}

// Edit returns the change to the tree, given the tables that the plan's job wrote.
func (p *Plan) Edit(outputs []*manifest.Table) *manifest.Edit {
	e := &manifest.Edit{Keyspace: p.keyspaceID()}
	for _, run := range p.Inputs {
		for _, t := range run.Tables {
			if slices.Contains(p.spared, t) {
				continue
			}
			e.DropTables = append(e.DropTables, t.Number)
			if p.Move {
				e.Add(p.Output, t)
			}
		}
	}
	e.Add(p.Output, outputs...)
	return e
}

func (p *Plan) keyspaceID() uint32 {
	if p.keyspace == nil {
		return 0
	}
	return p.keyspace.ID
}

// conflicts reports whether the plan touches the same keys on the same level as another.
// Whichever finished second would put its entries on the wrong side of the other's.
func (p *Plan) conflicts(others []*Plan) bool {
	return slices.ContainsFunc(others, func(o *Plan) bool {
		return p.firstLevel() <= o.Output.Level && o.firstLevel() <= p.Output.Level && p.bounds.Overlaps(o.bounds)
	})
}

func (p *Plan) firstLevel() int {
	if len(p.Inputs) == 0 {
		return 0
	}
	return p.Inputs[0].Level
}

func (p *Plan) add(run *manifest.Run) {
	if len(p.Inputs) == 0 {
		p.bounds = run.Bounds()
	}
	p.Inputs = append(p.Inputs, run)
	p.bounds = p.bounds.Union(run.Bounds())
}

// room returns how many bytes the plan may write before it frees any.
func (p *Plan) room() int64 {
	if p.Move {
		return 0
	}
	return sum(p.Inputs, runBytes)
}

func isDamaged(t *manifest.Table) bool { return t.Damage() != nil }

func hasDamage(run *manifest.Run) bool { return slices.ContainsFunc(run.Tables, isDamaged) }

// A small table is never moved, and joins any compaction next to it, so that many small flushes
// do not leave many files.
func isSmall(size, tableSize int64) bool { return size < tableSize/8 }

func sum(runs []*manifest.Run, field func(*manifest.Run) int64) (total int64) {
	for _, run := range runs {
		total += field(run)
	}
	return total
}

func runBytes(r *manifest.Run) int64   { return r.Bytes }
func runWeight(r *manifest.Run) int64  { return r.Weight() }
func runEntries(r *manifest.Run) int64 { return r.Entries }

// overlapBytes returns the size of the tables in runs that overlap span.
func overlapBytes(runs []*manifest.Run, span base.Range) int64 {
	return sum(runs, func(r *manifest.Run) int64 { return manifest.Sum(r.Overlapping(span)).Bytes })
}

// apart reports whether no table overlaps any of runs.
func apart(tables []*manifest.Table, runs []*manifest.Run) bool {
	return !slices.ContainsFunc(tables, func(t *manifest.Table) bool { return overlapBytes(runs, t.Bounds) > 0 })
}
