package work

import "sync"

// A Queue holds items for a worker. The zero value is empty and open.
type Queue[T any] struct {
	mu     sync.Mutex
	items  []T
	closed bool
}

// Add appends an item, or drops it if the queue is closed.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.items = append(q.items, item)
	}
}

// Take removes and returns all items.
func (q *Queue[T]) Take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}

// Close refuses further items, and returns those that are left.
func (q *Queue[T]) Close() []T {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	return q.Take()
}
