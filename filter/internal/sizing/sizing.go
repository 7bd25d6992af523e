// Package sizing holds the limits and the arithmetic that every kind of filter
// uses to turn a number of keys and a rate into memory.
package sizing

import (
	"errors"
	"fmt"
	"math"

	"github.com/winnow/winnow/internal/bloom"
)

// ErrInvalid is exported as filter.ErrInvalid.
var ErrInvalid = errors.New("filter: invalid argument")

const (
	// MinRate is the lowest rate on offer. Much below it, keys that share a
	// whole hash would be a noticeable part of the false positives.
	MinRate = 1e-9
	// MaxBlocks is 16 GiB of blocks, or 1 GiB where an int has 32 bits.
	MaxBlocks = min(1<<28, math.MaxInt/2/bloom.BlockSize+1)
	// Headroom is the share of the asked rate to aim for. One filter's rate
	// scatters around the model's, and should still meet what was asked.
	Headroom = 0.95
)

// Check refuses a number of keys below 1, and a rate outside [minRate, 1).
func Check(keys int, rate, minRate float64) error {
	if keys < 1 {
		return fmt.Errorf("%w: the number of keys is %d, and must be at least 1", ErrInvalid, keys)
	}
	return CheckRate(rate, minRate)
}

// CheckRate refuses a rate outside [minRate, 1).
func CheckRate(rate, minRate float64) error {
	if !(rate >= minRate && rate < 1) {
		return fmt.Errorf("%w: the false-positive rate is %g, and must be at least %g and below 1", ErrInvalid, rate, minRate)
	}
	return nil
}

// Blocks returns the number of blocks that hold a positive number of bits.
func Blocks(bits float64) (int, error) {
	blocks := math.Ceil(bits / bloom.BlockBits)
	if blocks > MaxBlocks {
		const perGiB = 1 << 30 / bloom.BlockSize
		return 0, fmt.Errorf("%w: so many keys at this rate need %.3g GiB, and the limit is %d GiB",
			ErrInvalid, blocks/perGiB, MaxBlocks/perGiB)
	}
	return int(blocks), nil
}

// Blocked returns the layout and the number of blocks of a blocked filter that
// meets rate with keys in it.
func Blocked(keys int, rate float64) (*bloom.Layout, int, error) {
	if err := Check(keys, rate, MinRate); err != nil {
		return nil, 0, err
	}
	bitsPerKey := bloom.BitsFor(rate * Headroom)
	blocks, err := Blocks(bitsPerKey * float64(keys))
	if err != nil {
		return nil, 0, err
	}
	return bloom.LayoutFor(bloom.BestK(bitsPerKey)), blocks, nil
}
