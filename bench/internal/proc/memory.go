package proc

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

const sampleEvery = 10 * time.Millisecond

// A MemoryWatch samples the process's resident anonymous memory, which counts the Go heap
// and C allocations but not mapped files. The kernel keeps no peak of it.
type MemoryWatch struct {
	status *os.File
	stop   chan struct{}

	mu   sync.Mutex // guards the rest
	text [8 << 10]byte
	peak int64
	err  error
}

// WatchMemory starts sampling.
func WatchMemory() (*MemoryWatch, error) {
	status, err := os.Open("/proc/self/status")
	if err != nil {
		return nil, err
	}
	w := &MemoryWatch{status: status, stop: make(chan struct{})}
	go w.run()
	return w, nil
}

func (w *MemoryWatch) run() {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = w.Peak() // a failure is kept for the next caller
		case <-w.stop:
			return
		}
	}
}

// Peak takes a sample, and returns the highest so far in bytes.
func (w *MemoryWatch) Peak() (int64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return 0, w.err
	}
	n, err := w.status.ReadAt(w.text[:], 0)
	if err == nil || errors.Is(err, io.EOF) {
		var kib int64
		kib, err = field(w.text[:n], "RssAnon:")
		w.peak = max(w.peak, kib<<10)
	}
	w.err = err
	return w.peak, err
}

// Close stops sampling.
func (w *MemoryWatch) Close() error {
	w.stop <- struct{}{}
	return w.status.Close()
}
