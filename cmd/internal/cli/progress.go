package cli

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
)

const (
	progressDelay    = 300 * time.Millisecond // quick commands draw nothing
	progressInterval = 100 * time.Millisecond
)

// The totals of work whose size is not known beforehand.
const (
	someBytes = -1 // a stream
	noBytes   = -2 // nothing to count: only time is shown
)

// A meter counts the bytes written to it.
type meter struct {
	bytes atomic.Int64
	label atomic.Pointer[string] // replaces the first one
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes.Add(int64(len(p)))
	return len(p), nil
}

// working runs work, and shows on a terminal for how long it has been running.
func (a *app) working(label string, work func() error) error {
	return a.metering(label, noBytes, func(*meter) error { return work() })
}

// metering runs work, and shows on a terminal how many bytes it has counted.
// The line is gone when it returns.
func (a *app) metering(label string, total int64, work func(*meter) error) error {
	var m meter
	if a.stderrIsTerminal {
		var drawing sync.WaitGroup
		done := make(chan struct{})
		drawing.Go(func() { draw(a.stderr, label, total, &m, done) })
		defer drawing.Wait()
		defer close(done)
	}
	return work(&m)
}

func draw(w io.Writer, label string, total int64, m *meter, done <-chan struct{}) {
	options := []progressbar.Option{
		progressbar.OptionSetWriter(w),
		progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(20),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionShowBytes(total != noBytes),
		progressbar.OptionSpinnerType(9),
		progressbar.OptionSetSpinnerChangeInterval(0), // or it would draw from a goroutine of its own
	}
	if total != noBytes {
		options = append(options, progressbar.OptionShowCount(), progressbar.OptionShowTotalBytes(total > 0))
	}
	if total <= 0 {
		total = -1
	}
	bar := progressbar.NewOptions64(total, options...)
	for wait := progressDelay; ; wait = progressInterval {
		select {
		case <-done:
			if width := utf8.RuneCountInString(bar.String()); width > 0 {
				fmt.Fprintf(w, "\r%*s\r", width+len("^C"), "") // the terminal may have echoed that
			}
			return
		case <-time.After(wait):
			if label := m.label.Swap(nil); label != nil {
				bar.Describe(*label)
			}
			if _ = bar.Set64(m.bytes.Load()); total < 0 {
				_ = bar.RenderBlank() // the clock moves even if the count does not
			}
		}
	}
}
