package background

import (
	"runtime"
	"time"
)

// maxParts bounds the threads of one job, each of which has a writer's buffers.
const maxParts = 8

// A spread is how a job uses the cores. The zero value is the caller's goroutine alone.
type spread struct {
	parts      int // ranges of keys
	concurrent bool
}

func (s spread) threads() int {
	if !s.concurrent {
		return 1
	}
	return s.parts
}

// SpreadAwaited has a flush use every core, for a caller that can do nothing until it ends.
func (p Parts) SpreadAwaited(f *Flush) { f.spread = p.spreadOf(f.Memtable.Size(), true) }

// spreadOf cuts a job of so many bytes. It leaves half the cores to the application, unless that is
// waiting for the job or has lately been held back. A stepped store cuts as finely as it may, and
// writes one part after another.
func (p Parts) spreadOf(bytes int64, awaited bool) spread {
	parts := int(min(bytes/p.PartSize, p.Writer.MemtableSize/p.PartSize, maxParts))
	if p.Group.Stepped() {
		return spread{parts: parts}
	}
	cores := runtime.GOMAXPROCS(0)
	if !awaited && !p.Counters.Stall.Within(time.Second) {
		cores /= 2
	}
	return spread{parts: min(parts, cores), concurrent: true}
}
