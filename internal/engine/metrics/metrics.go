// Package metrics holds a store's counters. Each one only grows, apart from the gauge of open
// iterators. Those that readers write are striped, so that readers share no cache line.
//
// The only lock is Stall's, which is a leaf.
package metrics

import (
	"sync/atomic"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// Counters count from Open.
type Counters struct {
	Stripes []Stripe

	_                   [64]byte
	UserBytes, LogBytes atomic.Int64
	_                   [64]byte

	Flushes, Compactions, TableBytes, BlobBytes atomic.Int64
	Conflicts, BackgroundErrors, DamagedFilters atomic.Int64
	Stall                                       Stall
}

// Stripe is the counters of some readers.
type Stripe struct {
	Levels                  [manifest.Levels]Filter
	Iterators, Steps, Blobs atomic.Int64

	hits, misses, decoded atomic.Int64
	_                     [120]byte
}

// Filter counts the answers of one level's filters.
type Filter struct{ Skips, PrefixSkips, Passes, FalsePositives atomic.Int64 }

// New returns counters with so many stripes.
func New(stripes int) *Counters { return &Counters{Stripes: make([]Stripe, stripes)} }

// TakeReads adds reads to the stripe, clears them, and returns what they were.
func (s *Stripe) TakeReads(reads *sstable.Reads) sstable.Reads {
	taken := *reads
	*reads = sstable.Reads{}
	addSome(&s.hits, taken.Blocks-taken.Misses)
	addSome(&s.misses, taken.Misses)
	addSome(&s.decoded, taken.Decoded)
	return taken
}

func addSome(counter *atomic.Int64, n int64) {
	if n > 0 {
		counter.Add(n)
	}
}

// Wrote counts tables as written, with the blob files that were made for them.
func (c *Counters) Wrote(tables []*manifest.Table) {
	for _, t := range tables {
		c.TableBytes.Add(t.Size + t.Written.BlobBytes)
		c.BlobBytes.Add(t.Written.BlobBytes)
	}
}

// FilterCounts are the answers that a level's filters have given.
type FilterCounts struct {
	Skips          int64 // to lookups
	PrefixSkips    int64 // to scans
	Passes         int64 // maybes that were right, or that a scan did not check
	FalsePositives int64
}

// Level sums the answers of a level's filters.
func (c *Counters) Level(level int) (sum FilterCounts) {
	for i := range c.Stripes {
		f := &c.Stripes[i].Levels[level]
		sum.Skips += f.Skips.Load()
		sum.PrefixSkips += f.PrefixSkips.Load()
		sum.Passes += f.Passes.Load()
		sum.FalsePositives += f.FalsePositives.Load()
	}
	return sum
}

// ReadCounts are the work of lookups and scans.
type ReadCounts struct {
	Hits, Misses int64 // data blocks that were in memory, and that were not
	Decoded      int64 // bytes
	Steps        int64 // entries that scans came to, live or not
	Blobs        int64 // values read from blob files
	Iterators    int64 // that are open
}

// Reads sums the work of lookups and scans.
func (c *Counters) Reads() (sum ReadCounts) {
	for i := range c.Stripes {
		s := &c.Stripes[i]
		sum.Hits += s.hits.Load()
		sum.Misses += s.misses.Load()
		sum.Decoded += s.decoded.Load()
		sum.Blobs += s.Blobs.Load()
		sum.Steps += s.Steps.Load()
		sum.Iterators += s.Iterators.Load()
	}
	return sum
}
