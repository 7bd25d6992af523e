package dbbench

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/docker/go-units"
)

// A parser is a flag.Value whose errors say what would be valid.
type parser func(string) error

func (p parser) Set(s string) error { return p(s) }
func (parser) String() string       { return "" }

// A switchParser is the parser of a flag that may stand without a value.
type switchParser struct{ parser }

func (switchParser) IsBoolFlag() bool { return true }

func boolean(dst *bool) switchParser {
	return switchParser{func(s string) (err error) {
		if *dst, err = strconv.ParseBool(s); err != nil {
			return errors.New("want 0, 1, true or false")
		}
		return nil
	}}
}

func text(dst *string) parser {
	return func(s string) error {
		*dst = s
		return nil
	}
}

func choice(dst *string, choices ...string) parser {
	return func(s string) error {
		if *dst = strings.ToLower(s); !slices.Contains(choices, *dst) {
			return fmt.Errorf("want one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

func whole(dst *int64, low, high int64) parser {
	return func(s string) (err error) {
		if *dst, err = strconv.ParseInt(s, 10, 64); err != nil || *dst < low || *dst > high {
			return fmt.Errorf("want a whole number from %d to %d", low, high)
		}
		return nil
	}
}

func number(dst *float64, low, high float64) parser {
	return func(s string) (err error) {
		if *dst, err = strconv.ParseFloat(s, 64); err == nil && *dst >= low && *dst <= high {
			return nil
		}
		return fmt.Errorf("want a number from %g to %g", low, high)
	}
}

// size reads a number of bytes, where K, M and G are powers of 1,024.
func size(dst *int64, low, high int64) parser {
	return func(s string) (err error) {
		magnitude, negative := strings.CutPrefix(s, "-") // -1 asks for a default
		*dst, err = units.RAMInBytes(magnitude)
		number, _ := strconv.ParseFloat(strings.TrimRightFunc(magnitude, unicode.IsLetter), 64)
		overflowed := float64(*dst)+1 <= number // to a value that depends on the architecture
		if negative {
			*dst = -*dst
		}
		if err != nil || overflowed || *dst < low || *dst > high {
			return fmt.Errorf("want a size from %d to %d bytes, which may end in K, M or G", low, high)
		}
		return nil
	}
}
