package workload

import "math"

// A rankTable draws ranks by the alias method, several times faster than inverting their
// distribution with math.Pow. A span is drawn by its weight, and a rank uniformly within it.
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

// narrowSpans divides n ranks into spans so narrow that, under a power law no steeper than
// Zipf's, weights within one differ by 3% at most.
func narrowSpans(n uint64) (spans []rankSpan) {
	for first := uint64(0); first < n; {
		count := min(max(first/32, 1), n-first)
		spans = append(spans, rankSpan{first, count})
		first += count
	}
	return spans
}

// newRankTable returns the table of some spans, whose weights must have a positive, finite sum.
func newRankTable(spans []rankSpan, weight func(rankSpan) float64) rankTable {
	table := make(rankTable, len(spans))
	weights := make([]float64, len(spans))
	total := 0.0
	for i, span := range spans {
		table[i] = rankSlot{1 << 32, [2]rankSpan{span, span}}
		weights[i] = weight(span)
		total += weights[i]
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
