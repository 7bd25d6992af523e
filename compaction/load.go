package compaction

import (
	"slices"

	"github.com/winnow/winnow/internal/manifest"
)

// Load returns the plan for a bulk load, whose tables are made with the last level's
// filters and given their place later.
func (p *Picker) Load(v *manifest.Version, inputs ...*manifest.Run) *Plan {
	pl := p.planner(Situation{Version: v})
	filter := pl.lastLevelFilter()
	pl.total += sum(inputs, runBytes)
	plan := pl.complete(&Plan{Reason: "bulk load", Inputs: inputs, filter: filter})
	plan.older = nil
	return plan
}

// JoinLoaded returns the plans that join neighbouring tables of a bulk load, and their blob files, if
// they are more than the budget has room for. Together the plans read all the tables, in order.
func (p *Picker) JoinLoaded(v *manifest.Version, tables []*manifest.Table) (plans []*Plan) {
	count := int64(len(tables))
	if count <= p.affordableTables() {
		return nil
	}
	weight := manifest.NewRun(manifest.Place{}, tables).Weight() / count
	width := min(1+count/p.tableCount(), p.sizeLimit()/weight)
	if width < 2 {
		return nil
	}
	for group := range slices.Chunk(tables, int(width)) {
		plan := p.Load(v, manifest.NewRun(manifest.Place{}, group))
		plan.tableSize, plan.blobFileSize = p.sizeLimit(), p.sizeLimit()
		plan.collected = manifest.BlobsOf(group)
		plans = append(plans, plan)
	}
	return plans
}
