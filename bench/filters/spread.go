package main

import (
	"math"
	"slices"

	"github.com/winnow/winnow/internal/bloom"
)

// levelShares returns each level's share of the keys, in a tree whose levels
// grow by the factor growth.
func levelShares(levels int, growth float64) []float64 {
	shares := make([]float64, levels)
	total := (math.Pow(growth, float64(levels)) - 1) / (growth - 1)
	for i := range shares {
		shares[i] = math.Pow(growth, float64(i)) / total
	}
	return shares
}

// leastWaste returns the least sum of the levels' rates that an average of
// budget bits per key can buy. It hands out the memory in small steps, each to
// the level where it saves most, which is best because returns diminish.
func leastWaste(shares []float64, budget float64) float64 {
	const step, maxBits = 1.0 / 256, 60 // in bits per key of one level
	// Returns diminish only from about half a bit on, so every level starts with one.
	bits := slices.Repeat([]float64{1}, len(shares))
	budget--
	for {
		best, bestGain := -1, 0.0
		for i, b := range bits {
			gain := (bloom.BestRate(b) - bloom.BestRate(b+step)) / shares[i]
			if gain > bestGain && b < maxBits && step*shares[i] <= budget {
				best, bestGain = i, gain
			}
		}
		if best < 0 {
			break
		}
		bits[best] += step
		budget -= step * shares[best]
	}
	waste := 0.0
	for _, b := range bits {
		waste += bloom.BestRate(b)
	}
	return waste
}
