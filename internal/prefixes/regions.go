// Package prefixes finds, from a table's own keys, the prefixes that are worth a place in its
// filter. It does no I/O.
//
// A [Finder] takes the keys in order, and chooses rules for each window of about a thousand. A
// stretch of windows with the same rules is a region, so keys of several shapes can share a table.
//
// The choice is a guess, and no answer depends on it. Whatever the rules of a region are, every
// prefix that they give to a key in it is reported, and [Regions.All] gives only prefixes that
// would have been reported if the range had a key.
package prefixes

import (
	"bytes"
	"iter"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

const (
	// maxLen is the length of the longest prefix. It is part of the file format.
	maxLen = 255
	// maxRules is the most rules that a region has.
	maxRules = 4
)

// everyLevel returns the rule for keys that are paths of any depth. It gives a key each of its
// prefixes that ends in the separator. No other rule here has a Count of 0.
func everyLevel(separator byte) base.PrefixRule {
	return base.PrefixRule{Separator: separator, Delimited: true}
}

// ofRange returns the longest prefix under rule that every key in span has, or nil.
func ofRange(rule base.PrefixRule, span base.Range) []byte {
	if rule.Count > 0 {
		return rule.OfRange(span)
	}
	for path := span.Start[:min(len(span.Start), maxLen)]; ; {
		at := bytes.LastIndexByte(path, rule.Separator)
		if prefix := (base.PrefixRule{Count: at + 1}).OfRange(span); prefix != nil || at < 0 {
			return prefix
		}
		path = path[:at]
	}
}

// Regions says which rules hold for which keys. The zero value has none.
type Regions struct {
	fences base.Fences
	rules  [][]base.PrefixRule // for each part, the coarsest first
}

// Len returns the number of regions.
func (r *Regions) Len() int { return len(r.rules) }

// Rules returns each rule that some region has. A Count of 0 stands for every instance of the separator.
func (r *Regions) Rules() (rules []base.PrefixRule) {
	for _, rule := range slices.Concat(r.rules...) {
		if !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// At returns the rules of the region that holds key.
func (r *Regions) At(key []byte) []base.PrefixRule {
	if len(r.rules) == 0 {
		return nil
	}
	return r.rules[r.fences.Part(key)]
}

// All yields prefixes, each of which the Finder has reported if it was given any key in span.
func (r *Regions) All(span base.Range) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, rule := range slices.Backward(r.rulesOf(span)) {
			if prefix := ofRange(rule, span); prefix != nil && len(prefix) <= maxLen && !yield(prefix) {
				return
			}
		}
	}
}

// rulesOf returns the rules of the region that holds all of span, if one does.
func (r *Regions) rulesOf(span base.Range) []base.PrefixRule {
	if len(r.rules) == 0 || span.End == nil {
		return nil
	}
	i := r.fences.Part(span.Start)
	if i < len(r.rules)-1 && bytes.Compare(span.End, r.fences.Key(i)) > 0 {
		return nil
	}
	return r.rules[i]
}

// Encode appends the regions to e.
func (r *Regions) Encode(e *base.Encoder) {
	e.Size(int64(len(r.rules)))
	for i, rules := range r.rules {
		if i > 0 {
			e.Bytes(r.fences.Key(i - 1))
		}
		e.Size(int64(len(rules)))
		for _, rule := range rules {
			e.PrefixRule(rule)
		}
	}
}

// Decode reads regions from d, and keeps references to its bytes.
func Decode(d *base.Decoder) Regions {
	var fences [][]byte
	rules := make([][]base.PrefixRule, d.Count())
	for i := 0; i < len(rules) && !d.Failed; i++ {
		if i > 0 {
			fences = append(fences, d.Bytes())
		}
		rules[i] = make([]base.PrefixRule, d.UpTo(maxRules))
		for j := range rules[i] {
			rules[i][j] = d.PrefixRule()
		}
	}
	if d.Failed || !slices.IsSortedFunc(fences, bytes.Compare) {
		d.Fail()
		return Regions{}
	}
	return Regions{base.NewFences(fences), rules}
}
