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
func NewZipfian(n, seed uint64) *Zipfian { return &Zipfian{NewRand(seed), newRankTable(n)} }

// Next returns the next record.
func (z *Zipfian) Next() uint64 { return z.ranks.draw(&z.rng) }

// ScrambledZipfian is YCSB's "zipfian": the popular records lie all over the key space.
// They are the same records under every seed, so threads contend for them.
type ScrambledZipfian struct {
	Zipfian
	n uint64
}

var ycsbRankTable = sync.OnceValue(func() rankTable { return newRankTable(ycsbRanks) })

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
		l.ranks = newRankTable(l.reach)
	}
	for { // the first n ranks of a longer zipfian are themselves zipfian
		if rank := l.Zipfian.Next(); rank < n {
			return n - 1 - rank
		}
	}
}

// A rankTable draws zipfian ranks by the alias method, several times faster than the usual formula
// with its math.Pow. Ranks are grouped into spans so narrow that weights within one differ by 3%
// at most; a span is drawn by its weight, and a rank uniformly within it.
type rankTable []rankSlot

// A rankSlot yields spans[0] for the share keep/2^32 of its draws, and otherwise spans[1].
type rankSlot struct {
	keep  uint64
	spans [2]rankSpan
}

type rankSpan struct{ first, count uint64 }

func (t rankTable) draw(rng *Rand) uint64 {
	x := rng.Uint64()
	slot := &t[scale(x, uint64(len(t)))]
	span := &slot.spans[(slot.keep-1-x&math.MaxUint32)>>63] // a branch here would be unpredictable
	return span.first + rng.Below(span.count)
}

func newRankTable(n uint64) rankTable {
	var (
		table   rankTable
		weights []float64
		total   float64
	)
	for first := uint64(0); first < n; {
		span := rankSpan{first, min(max(first/32, 1), n-first)}
		middle := float64(first) + float64(span.count+1)/2
		weight := float64(span.count) * math.Pow(middle, -skew)
		table = append(table, rankSlot{1 << 32, [2]rankSpan{span, span}})
		weights = append(weights, weight)
		total += weight
		first += span.count
	}
	for i := range weights {
		weights[i] *= float64(len(weights)) / total
	}
	table.level(weights)
	return table
}

// level tops up each slot whose weight is below 1, the mean, from a span that has more than that.
func (t rankTable) level(weights []float64) {
	var light, heavy []int
	for i, w := range weights {
		if w < 1 {
			light = append(light, i)
		} else {
			heavy = append(heavy, i)
		}
	}
	for len(light) > 0 && len(heavy) > 0 {
		l, h := light[0], heavy[0]
		light = light[1:]
		t[l].keep, t[l].spans[1] = uint64(weights[l]*(1<<32)), t[h].spans[0]
		if weights[h] -= 1 - weights[l]; weights[h] < 1 {
			light, heavy = append(light, h), heavy[1:]
		}
	}
}
