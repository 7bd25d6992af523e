package read

import (
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/sstable"
)

// probes is one key's cache lines: its bucket in each memtable, and its block in the filter of
// each of the first runs. They are found first and fetched together, so that their misses overlap.
type probes struct {
	memHash uint64
	hashes  sstable.Hashes
	runs    [8]probe
}

type probe struct {
	table  *manifest.Table // nil if no table of the run could hold the key
	reader *sstable.Reader // nil if the table is not open
	sstable.Probe
	verdict sstable.Verdict // if asked
	asked   bool
}

// ask returns the filter's answer. Asking twice could read a piece of the filter twice.
func (p *probe) ask() sstable.Verdict {
	if p.asked {
		return p.verdict
	}
	return p.reader.Ask(p.Probe)
}

func (p *probes) locate(v *tree.View, k *manifest.Keyspace, key []byte) {
	if len(v.Mems) > 0 {
		p.memHash = memtable.HashIn(k.ID, key)
	}
	for _, m := range v.Mems { // finding the runs' lines takes about as long as this miss
		m.Prefetch(p.memHash)
	}
	p.locateRuns(k.Version.Runs, key, 0)
}

func (p *probes) locateRuns(runs []*manifest.Run, key []byte, from int) {
	for i := from; i < min(len(p.runs), len(runs)); i++ {
		p.runs[i].locate(runs[i], key, &p.hashes)
	}
}

func (p *probes) prefetch(k *manifest.Keyspace) {
	for i := range min(len(p.runs), len(k.Version.Runs)) {
		p.runs[i].Prefetch()
	}
}

func (p *probe) locate(run *manifest.Run, key []byte, hashes *sstable.Hashes) {
	p.table, p.reader, p.asked = run.Find(key), nil, false
	if p.table == nil {
		return
	}
	if p.reader = p.table.Opened(); p.reader != nil {
		p.Probe = p.reader.Locate(key, hashes)
	}
}

// run returns the probe for the i'th run, with its table opened.
func (p *probes) run(i int, run *manifest.Run, key []byte) (*probe, error) {
	at := &p.runs[min(i, len(p.runs)-1)]
	if i >= len(p.runs) {
		at.locate(run, key, &p.hashes)
	}
	if at.table != nil && at.reader == nil {
		if _, err := at.table.Reader(); err != nil {
			return nil, err
		}
		at.locate(run, key, &p.hashes)
	}
	return at, nil
}
