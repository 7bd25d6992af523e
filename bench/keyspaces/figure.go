package main

import "fmt"

const lineFormat = "| %-8s | %-46s | %-5s | %8s | %8s | %6s | %-26s |\n"

// A figure is a cost beside that of its control.
type figure struct {
	title, unit       string
	measured, control float64
	ratio             float64 // of measured to control
	limit             float64 // the highest ratio that meets the target
}

// bounded returns the figure of a cost whose control is a bound.
func bounded(title, unit string, measured, bound, limit float64) figure {
	return figure{title, unit, measured, bound, measured / bound, limit}
}

func (f figure) line(row string) string {
	verdict := "met"
	if f.ratio > f.limit {
		verdict = "**missed**"
	}
	return fmt.Sprintf(lineFormat, row, f.title, f.unit, fmt.Sprintf("%.1f", f.measured), fmt.Sprintf("%.1f", f.control),
		fmt.Sprintf("%.2fx", f.ratio), fmt.Sprintf("at most %gx: %s", f.limit, verdict))
}
