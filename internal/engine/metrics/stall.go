package metrics

import (
	"sync"
	"time"
)

// Stall measures the time during which at least one writer is held back.
type Stall struct {
	mu      sync.Mutex
	waiting int
	since   time.Time // when waiting last rose from 0
	ended   time.Time // when it last fell to 0
	total   time.Duration
}

// Begin notes that a writer starts to wait.
func (s *Stall) Begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == 0 {
		s.since = time.Now()
	}
	s.waiting++
}

// End notes that the writer has stopped waiting.
func (s *Stall) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting--; s.waiting == 0 {
		s.ended = time.Now()
		s.total += s.ended.Sub(s.since)
	}
}

// Within reports whether a writer is held back, or was at most so long ago.
func (s *Stall) Within(d time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waiting > 0 || time.Since(s.ended) <= d
}

// Total returns the time so far, with that of a stall which still lasts.
func (s *Stall) Total() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting > 0 {
		return s.total + time.Since(s.since)
	}
	return s.total
}
