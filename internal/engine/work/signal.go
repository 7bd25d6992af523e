package work

import "sync"

// A Signal wakes everyone who waits for something to change. The zero value is ready to use.
type Signal struct {
	mu sync.Mutex
	ch chan struct{} // nil if nobody waits
}

// Next returns a channel that the next Broadcast closes. Take it before checking the condition.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

// Broadcast wakes those who wait.
func (s *Signal) Broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}
