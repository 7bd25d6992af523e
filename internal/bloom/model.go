package bloom

import (
	"math"
	"sync"
)

// Rate returns the false-positive rate of a filter with k segments and the
// given bits per key. It is 1 if k has no layout or there are no bits.
//
// The number of keys in a block is Poisson, and crowded blocks give most of
// the false positives. The textbook formula ignores that and promises too much.
func Rate(k int, bitsPerKey float64) float64 {
	// Under a hundredth of a bit per key, every bit is set.
	if k < 1 || k > MaxK || !(bitsPerKey >= 0.01) {
		return 1
	}
	mean := BlockBits / bitsPerKey
	if mean == 0 {
		return 0
	}
	spread := 10 * math.Sqrt(mean)
	first := math.Floor(max(0, mean-spread))
	last := mean + spread + 30

	// For a block of n keys: its probability, and the chance that a given bit
	// of each segment is still clear.
	logFactorial, _ := math.Lgamma(first + 1)
	weight := math.Exp(first*math.Log(mean) - mean - logFactorial)
	var missedByOneKey, unset [MaxK]float64
	for i, size := range segmentSizes[k-1] {
		missedByOneKey[i] = 1 - 1/float64(size)
		unset[i] = math.Pow(missedByOneKey[i], first)
	}

	rate := mean / (1 << xBits) // another key of the block has the same x
	for n := first; n <= last; n++ {
		hit := weight
		for i := range k {
			hit *= 1 - unset[i]
			unset[i] *= missedByOneKey[i]
		}
		rate += hit
		weight *= mean / (n + 1)
	}
	return min(rate, 1)
}

// crossovers holds at k the bits per key from which k segments beat any fewer.
// It does not always rise: 13 segments overtake 11 before 12 do.
var crossovers = sync.OnceValue(func() *[MaxK + 1]float64 {
	var from [MaxK + 1]float64
	for k := 2; k <= MaxK; k++ {
		from[k] = bisect(1, 64, func(b float64) bool {
			return Rate(k, b) < min(Rate(k-1, b), Rate(k-2, b))
		})
	}
	return &from
})

// BestK returns the number of segments with the lowest rate at bitsPerKey.
func BestK(bitsPerKey float64) int {
	from := crossovers()
	for k := MaxK; k > 1; k-- {
		if bitsPerKey >= from[k] {
			return k
		}
	}
	return 1
}

func exactBestRate(bitsPerKey float64) float64 { return Rate(BestK(bitsPerKey), bitsPerKey) }

const (
	tableBits  = 64 // bestRates covers bits per key from 0 to here
	tableSteps = 16 // entries for each bit
)

var bestRates = sync.OnceValue(func() *[tableBits*tableSteps + 1]float64 {
	var rates [tableBits*tableSteps + 1]float64
	for i := range rates {
		rates[i] = exactBestRate(float64(i) / tableSteps)
	}
	return &rates
})

// BestRate returns Rate(BestK(bitsPerKey), bitsPerKey) to within half a
// percent of its value. Up to 64 bits per key it costs one table lookup.
func BestRate(bitsPerKey float64) float64 {
	if !(bitsPerKey > 0 && bitsPerKey < tableBits) {
		return exactBestRate(bitsPerKey)
	}
	rates := bestRates()
	at := bitsPerKey * tableSteps
	i := int(at)
	return rates[i] + (at-float64(i))*(rates[i+1]-rates[i])
}

// BitsFor returns the least bits per key at which the best layout reaches
// rate: 0 for a rate of 1 or more, and +Inf for one that is not positive.
func BitsFor(rate float64) float64 {
	if rate >= 1 {
		return 0
	}
	if !(rate > 0) {
		return math.Inf(1)
	}
	return least(func(b float64) bool { return exactBestRate(b) <= rate })
}

// least returns the positive number at which ok becomes true.
func least(ok func(float64) bool) float64 {
	low, high := 0.0, 8.0
	for !ok(high) {
		low, high = high, 2*high
	}
	return bisect(low, high, ok)
}

// bisect returns the point of (low, high] at which ok becomes true, erring by
// under a millionth of the interval, and always on the side where it is true.
func bisect(low, high float64, ok func(float64) bool) float64 {
	for range 24 {
		if mid := (low + high) / 2; ok(mid) {
			high = mid
		} else {
			low = mid
		}
	}
	return high
}
