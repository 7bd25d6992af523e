package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	store "github.com/winnow/winnow"
)

// An ownerShape gives the prefix of an owner's keys, and the key of a row under it.
type ownerShape struct {
	prefix func(owner int) []byte
	key    func(prefix []byte, row int) []byte
}

var (
	textOwners = ownerShape{
		func(owner int) []byte { return fmt.Appendf(nil, "user/%d/", owner) },
		func(prefix []byte, row int) []byte { return fmt.Appendf(prefix, "item%d", row) },
	}
	binaryOwners = ownerShape{
		func(owner int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(owner)) },
		func(prefix []byte, row int) []byte {
			return binary.BigEndian.AppendUint64(prefix, uint64(row+1)*0x9E3779B97F4A7C15)
		},
	}
)

// prefixChart shows what a scan of an empty prefix reads in real stores of n keys, with no rule set.
func prefixChart(n int) (chart, error) {
	c := chart{
		file:  "filter-prefixes.png",
		title: fmt.Sprintf("Scans of an empty prefix in a compacted store, %s keys", short(n)),
		x:     axis{label: "Keys under each stored prefix", min: 1, max: 25, ticks: ticks(2, 24, 2)},
		y:     rateAxis("Scans that read a block", 1e-3, 10),
	}
	for _, kind := range []struct {
		series
		format int
		shape  ownerShape
	}{
		{series{name: "A filter of keys alone (format 1)", style: orange}, 1, textOwners},
		{series{name: "Automatic prefixes, text keys", style: blue}, 2, textOwners},
		{series{name: "Automatic prefixes, binary keys", style: green}, 2, binaryOwners},
	} {
		kind.line, kind.points = true, true
		for _, rows := range []int{2, 3, 4, 6, 8, 12, 16, 24} {
			rate, err := emptyScanRate(kind.format, kind.shape, n/rows, rows)
			if err != nil {
				return chart{}, err
			}
			kind.add(float64(rows), rate)
		}
		c.series = append(c.series, kind.series)
	}
	return c, nil
}

// emptyScanRate stores rows for so many even owners, and returns the share of the odd ones whose
// scan reads a block.
func emptyScanRate(format int, shape ownerShape, owners, rows int) (rate float64, err error) {
	db, err := store.Open("", &store.Options{InMemory: true, Format: format})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	value := make([]byte, 40)
	for i := range owners * rows {
		if err := db.Put(shape.key(shape.prefix(i/rows*2), i%rows), value); err != nil {
			return 0, err
		}
	}
	if err := db.Compact(context.Background(), store.Range{}); err != nil {
		return 0, err
	}
	read := 0
	for owner := range owners {
		trace, err := db.ExplainRange(store.Prefix(shape.prefix(2*owner + 1)))
		if err != nil {
			return 0, err
		}
		if slices.ContainsFunc(trace.Steps, func(s store.Step) bool { return s.Blocks > 0 }) {
			read++
		}
	}
	return float64(max(read, 1)) / float64(owners), nil // a logarithmic axis has no zero
}
