package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/winnow/winnow/bench/internal/program"
)

// A target bounds an operation's time on an encrypted store.
type target struct {
	overPlain   float64 // the most, as a multiple of a plain store's
	underBadger float64 // how many times as fast as encrypted Badger it is at least, or 0
}

// Two measurements of the same work differ by about so much, so that counts as no slower.
const noise = 1.05

var targets = [operationCount]target{put: {1.3, 3}, get: {1.2, 3}, getAbsent: {noise, 0}, shortScan: {1.3, 0}, longScan: {1.3, 0}}

const lineFormat = "| %-25s | %9s | %13s | %10s | %-27s | %-27s |\n"

func (all *timings) report(out io.Writer) error {
	var table strings.Builder
	fmt.Fprintf(&table, lineFormat, "Operation", "Plain, ns", "Encrypted, ns", "Badger, ns", "Time against plain", "Speed against Badger")
	fmt.Fprintf(&table, lineFormat, "-", "-:", "-:", "-:", "-", "-")
	for op, t := range targets {
		times := &all[op]
		slower, faster := medianRatio(times[encrypted], times[plain]), medianRatio(times[badger], times[encrypted])
		fmt.Fprintf(&table, lineFormat, operations[op].title, number(program.Median(times[plain])), number(program.Median(times[encrypted])), number(program.Median(times[badger])),
			judge(slower, t.overPlain, slower <= t.overPlain), judge(faster, t.underBadger, faster >= t.underBadger))
	}
	_, err := io.WriteString(out, table.String())
	return err
}

func judge(ratio, limit float64, met bool) string {
	switch {
	case limit == 0:
		return fmt.Sprintf("%.2fx", ratio)
	case met:
		return fmt.Sprintf("%.2fx (%gx: met)", ratio, limit)
	}
	return fmt.Sprintf("%.2fx (%gx: **missed**)", ratio, limit)
}

func number(x float64) string { return fmt.Sprintf("%.0f", x) }

// medianRatio compares times that were taken one straight after the other, so that a busy moment slows both.
func medianRatio(a, b []float64) float64 {
	ratios := make([]float64, len(a))
	for i := range a {
		ratios[i] = a[i] / b[i]
	}
	return program.Median(ratios)
}
