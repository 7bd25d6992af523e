package workload

import (
	"math"
	"sync"
	"sync/atomic"
)

const (
	// skew is YCSB's zipfian constant: rank r, from 1, has weight r^-skew.
	skew = 0.99
	// ycsbRanks is the number of ranks that YCSB scatters over the records, however many those
	// are. It gives the hottest record 3.8% of the operations in a store of any size.
	ycsbRanks = 10_000_000_000
)

// Zipfian picks record 0 most often, then record 1, and so on.
type Zipfian struct {
	rng   Rand
	ranks rankTable
}

// NewZipfian returns a zipfian chooser over n records.
func NewZipfian(n, seed uint64) *Zipfian { return &Zipfian{NewRand(seed), zipfianRanks(n)} }

// Next returns the next record.
func (z *Zipfian) Next() uint64 { return z.ranks.draw(&z.rng) }

// ScrambledZipfian is YCSB's "zipfian": the popular records lie all over the key space.
// They are the same records under every seed, so threads contend for them.
type ScrambledZipfian struct {
	Zipfian
	n uint64
}

var ycsbRankTable = sync.OnceValue(func() rankTable { return zipfianRanks(ycsbRanks) })

// NewScrambledZipfian returns a scrambled zipfian chooser over n records.
func NewScrambledZipfian(n, seed uint64) *ScrambledZipfian {
	return &ScrambledZipfian{Zipfian{NewRand(seed), ycsbRankTable()}, n}
}

// Next returns the next record.
func (z *ScrambledZipfian) Next() uint64 { return scale(mix(z.Zipfian.Next()+golden), z.n) }

// Latest is zipfian from the newest record backwards, in a store that grows.
type Latest struct {
	Zipfian
	records *atomic.Uint64
	reach   uint64 // the ranks in the table
}

// NewLatest returns a chooser over the first records.Load() records, which must be at least 1.
// Raise records once an insert, and every one before it, has finished.
func NewLatest(records *atomic.Uint64, seed uint64) *Latest {
	return &Latest{Zipfian: Zipfian{rng: NewRand(seed)}, records: records}
}

// Next returns the next record. It allocates only when the store has doubled.
func (l *Latest) Next() uint64 {
	n := l.records.Load()
	if n > l.reach {
		l.reach = 2 * n
		l.ranks = zipfianRanks(l.reach)
	}
	for { // the first n ranks of a longer zipfian are themselves zipfian
		if rank := l.Zipfian.Next(); rank < n {
			return n - 1 - rank
		}
	}
}

func zipfianRanks(n uint64) rankTable {
	return newRankTable(narrowSpans(n), func(s rankSpan) float64 {
		middle := float64(s.first) + float64(s.count+1)/2
		return float64(s.count) * math.Pow(middle, -skew)
	})
}
