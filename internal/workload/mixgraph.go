package workload

import (
	"errors"
	"math"
)

// A MixGraph is the model of a social graph's store in Cao et al., "Characterizing, Modeling, and
// Benchmarking RocksDB Key-Value Workloads at Facebook" (FAST 2020), with the parameters of
// RocksDB's mixgraph. The records form ranges of unequal heat, and within a range a few are hot.
//
// RocksDB takes an operation's kind, key and size from one random number. Here they are independent.
type MixGraph struct {
	Gets, Puts, Seeks float64 // relative weights

	KeyHeat   PowerLaw // a zero in it makes all records equally hot, whatever their range
	Ranges    int64
	RangeHeat TwoExponentials // all zeros make one range

	ValueSize, ScanLength       Pareto
	MaxValueSize, MaxScanLength int64 // at least 1; larger draws wrap around
}

// A PowerLaw gives the x hottest keys the share A·x^B of the operations.
type PowerLaw struct{ A, B float64 }

// TwoExponentials gives range x, from 1, the weight A·e^(B·x) + C·e^(D·x).
type TwoExponentials struct{ A, B, C, D float64 }

// Pareto is a generalized Pareto distribution of location Theta, shape K and scale Sigma.
type Pareto struct{ Theta, K, Sigma float64 }

// minGraphValue is the size to which RocksDB raises a smaller value.
const minGraphValue = 10

// SocialGraph returns the model with the paper's parameters.
func SocialGraph() MixGraph {
	return MixGraph{
		Gets: 0.85, Puts: 0.14, Seeks: 0.01,
		KeyHeat:       PowerLaw{0.002312, 0.3467},
		Ranges:        30,
		RangeHeat:     TwoExponentials{14.18, -2.917, 0.0164, -0.08082},
		ValueSize:     Pareto{K: 0.2615, Sigma: 25.45},
		ScanLength:    Pareto{K: 2.517, Sigma: 14.236},
		MaxValueSize:  1024,
		MaxScanLength: 10_000,
	}
}

// Validate says why the model describes no workload, or returns nil.
func (m MixGraph) Validate() error {
	if m.Gets+m.Puts+m.Seeks <= 0 {
		return errors.New("the shares of gets, puts and seeks are all 0")
	}
	heat := 0.0
	for x := range m.Ranges {
		heat += m.RangeHeat.weight(uint64(x))
	}
	if m.RangeHeat != (TwoExponentials{}) && (heat == 0 || math.IsInf(heat, 0) || math.IsNaN(heat)) {
		return errors.New("the heat of the key ranges does not add up to a positive, finite number")
	}
	return nil
}

// A GraphOp is a kind of operation in a [MixGraph].
type GraphOp int

// The operations of a [MixGraph].
const (
	GraphGet GraphOp = iota
	GraphPut
	GraphSeek
)

// A GraphClient draws the operations of one goroutine.
type GraphClient struct {
	model     MixGraph
	rng       Rand
	ranges    rankTable // yields the first record of a range
	rangeSize uint64
	ranks     rankTable // nil if all records are equally hot
}

// NewClient returns a client of a valid model over n records. The hot records are the same under
// every seed. Records that do not fill a last range are never picked.
func (m MixGraph) NewClient(n, seed uint64) *GraphClient {
	c := &GraphClient{model: m, rng: NewRand(seed), rangeSize: n}
	if m.KeyHeat.A == 0 || m.KeyHeat.B == 0 {
		return c
	}
	c.ranks = m.KeyHeat.ranks()
	if m.RangeHeat != (TwoExponentials{}) && uint64(m.Ranges) <= n {
		c.rangeSize = n / uint64(m.Ranges)
		c.ranges = m.RangeHeat.ranges(uint64(m.Ranges), c.rangeSize)
	}
	return c
}

// Next returns an operation and its record.
func (c *GraphClient) Next() (GraphOp, uint64) {
	m := &c.model
	switch x := c.rng.Float64() * (m.Gets + m.Puts + m.Seeks); {
	case x < m.Gets:
		return GraphGet, c.record()
	case x < m.Gets+m.Puts:
		return GraphPut, c.record()
	}
	return GraphSeek, c.record()
}

func (c *GraphClient) record() uint64 {
	if c.ranks == nil {
		return c.rng.Below(c.rangeSize)
	}
	record := scale(mix(c.ranks.draw(&c.rng)+golden), c.rangeSize)
	if c.ranges != nil {
		record += c.ranges.draw(&c.rng)
	}
	return record
}

// ValueSize returns the bytes that the next [GraphPut] writes: from 1 to the model's MaxValueSize.
func (c *GraphClient) ValueSize() int {
	size := max(c.model.ValueSize.draw(&c.rng), minGraphValue)
	return int((size-1)%c.model.MaxValueSize + 1)
}

// ScanLength returns how many records the next [GraphSeek] reads: fewer than the model's MaxScanLength.
func (c *GraphClient) ScanLength() int64 {
	return c.model.ScanLength.draw(&c.rng) % c.model.MaxScanLength
}

// ranks returns the table of a law whose terms are positive. Ranks end where their share reaches 1.
func (p PowerLaw) ranks() rankTable {
	n := max(math.Ceil(min(math.Pow(1/p.A, 1/p.B), 1<<62)), 1)
	share := func(ranks uint64) float64 { return min(p.A*math.Pow(float64(ranks), p.B), 1) }
	return newRankTable(narrowSpans(uint64(n)), func(s rankSpan) float64 { return share(s.first+s.count) - share(s.first) })
}

// weight returns the weight of a range, counted from 0.
func (e TwoExponentials) weight(rank uint64) float64 {
	x := float64(rank + 1)
	return max(e.A*math.Exp(e.B*x)+e.C*math.Exp(e.D*x), 0)
}

// ranges returns a table of the first records of n ranges, whose hot ones lie in no order.
func (e TwoExponentials) ranges(n, size uint64) rankTable {
	spans := make([]rankSpan, n)
	for i := range spans {
		spans[i] = rankSpan{uint64(i) * size, 1}
	}
	order := NewPermutation(n, 0)
	return newRankTable(spans, func(s rankSpan) float64 { return e.weight(order.At(s.first / size)) })
}

// draw returns a number that is rounded up, and not negative.
func (p Pareto) draw(rng *Rand) int64 {
	x := -math.Log(1 - rng.Float64())
	if p.K != 0 {
		x = math.Expm1(p.K*x) / p.K
	}
	const largest = 1 << 62
	return int64(math.Ceil(min(max(p.Theta+p.Sigma*min(x, largest), 0), largest)))
}
