// Package compaction decides which tables to merge, and merges them.
//
// A Picker is a pure function from the shape of the tree to a Plan. A Job carries a
// plan out and returns new tables. Neither takes a lock of the store or changes it.
//
// The package is a part of the store that is set out here to be read. Its
// signatures use internal types, so other modules have no use for it.
package compaction

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
)

const lastLevel = manifest.Levels - 1

// Plan is one compaction, flush or bulk load.
type Plan struct {
	Reason string
	Inputs []*manifest.Run // parts of runs, newest first
	Output manifest.Place
	// Move means that the inputs go to Output as they are.
	Move bool

	bounds     base.Range
	older      []*manifest.Run // the runs beneath the output
	bitsPerKey float64
	budget     int64
	tableSize  int64
	tableKeys  int64
}

// Edit returns the change to the tree, given the tables that the plan's job wrote.
func (p *Plan) Edit(outputs []*manifest.Table) *manifest.Edit {
	e := new(manifest.Edit)
	for _, run := range p.Inputs {
		for _, t := range run.Tables {
			if e.DropTables = append(e.DropTables, t.Number); p.Move {
				e.Add(p.Output, t)
			}
		}
	}
	e.Add(p.Output, outputs...)
	return e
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
	p.Inputs, p.bounds = append(p.Inputs, run), p.bounds.Union(run.Bounds())
}

func sum(runs []*manifest.Run, field func(*manifest.Run) int64) (total int64) {
	for _, run := range runs {
		total += field(run)
	}
	return total
}

func runBytes(r *manifest.Run) int64   { return r.Bytes }
func runEntries(r *manifest.Run) int64 { return r.Entries }

// overlapBytes returns the size of the tables in runs that overlap span.
func overlapBytes(runs []*manifest.Run, span base.Range) int64 {
	return sum(runs, func(r *manifest.Run) int64 { return manifest.Sum(r.Overlapping(span)).Bytes })
}

// apart reports whether no table overlaps any of runs.
func apart(tables []*manifest.Table, runs []*manifest.Run) bool {
	return !slices.ContainsFunc(tables, func(t *manifest.Table) bool { return overlapBytes(runs, t.Bounds) > 0 })
}
