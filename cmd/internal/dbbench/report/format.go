package report

import (
	"fmt"

	"github.com/docker/go-units"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/winnow/winnow/cmd/internal/textio"
)

const mebibyte = 1 << 20

// Count writes n with commas between the thousands.
func Count(n int64) string { return message.NewPrinter(language.English).Sprint(n) }

// Size writes a number of bytes in the largest unit that it fills. As in db_bench, a KB is 1,024.
func Size(bytes int64) string {
	if bytes < units.KiB {
		return fmt.Sprintf("%d B", bytes)
	}
	return units.CustomSize("%.1f %s", float64(bytes), units.KiB, []string{"B", "KB", "MB", "GB", "TB"})
}

// Key writes a key as one short line that is safe on a terminal.
func Key(key []byte) string {
	const longest = 80
	if len(key) > longest {
		return textio.Escape(string(key[:longest])) + "…"
	}
	return textio.Escape(string(key))
}

func percent(part, whole int64) string { return fmt.Sprintf("%.2f%%", 100*ratio(part, whole)) }

// duration writes microseconds to three digits, in a unit that suits them.
func duration(micros float64) string {
	switch {
	case micros < 0.9995:
		return fmt.Sprintf("%.0f ns", micros*1000)
	case micros < 999.5:
		return fmt.Sprintf("%.3g µs", micros)
	case micros < 999_500:
		return fmt.Sprintf("%.3g ms", micros/1000)
	}
	return fmt.Sprintf("%.1f s", micros/1e6)
}

// rate writes operations a second for the axis of a chart.
func rate(perSecond float64) string {
	switch {
	case perSecond >= 1e6:
		return fmt.Sprintf("%.4gM", perSecond/1e6)
	case perSecond >= 1e3:
		return fmt.Sprintf("%.4gk", perSecond/1e3)
	}
	return fmt.Sprintf("%.4g", perSecond)
}
