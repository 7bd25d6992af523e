package commit

import (
	"context"
	"sync"

	"github.com/winnow/winnow/internal/engine/tree"
)

// A Share is the memory that the memtables of several stores have together.
//
// When those that take writes have half of it, the largest is flushed, whichever store has it. When
// it is all in use, a store that has more than the average waits for a flush of its own. So no store
// ever waits for another, whose disk may have stalled. The lock is a leaf.
type Share struct {
	limit int64

	mu            sync.Mutex // guards what follows
	uses          map[*Committer]*use
	active, total int64 // the sums of uses
}

// A use is what one store has of a Share.
type use struct {
	active, total int64
	filling       *tree.Memtable
	asked         *tree.Memtable // to be flushed, so it does not count as active
}

// NewShare returns a share of so many bytes.
func NewShare(limit int64) *Share { return &Share{limit: limit, uses: map[*Committer]*use{}} }

// update takes note of what c's memtables hold, and reports whether c has to wait for a flush.
func (s *Share) update(c *Committer) (overdrawn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.uses[c]
	if u == nil {
		u = new(use)
		s.uses[c] = u
	}
	s.active, s.total = s.active-u.active, s.total-u.total
	asked := u.asked
	*u = use{}
	for _, m := range c.parts.Tree.Peek().Mems {
		held := m.Memory.Load()
		if u.total += held; m == asked {
			u.asked = m
		} else if !m.Frozen() {
			u.active, u.filling = held, m
		}
	}
	s.active, s.total = s.active+u.active, s.total+u.total
	if u.total == 0 {
		delete(s.uses, c)
		return false
	}
	for s.active > s.limit/2 {
		s.flushLargest()
	}
	return s.total > s.limit && u.total >= s.total/int64(len(s.uses))
}

// flushLargest needs mu.
func (s *Share) flushLargest() {
	var owner *Committer
	largest := new(use)
	for c, u := range s.uses {
		if u.active > largest.active {
			owner, largest = c, u
		}
	}
	s.active -= largest.active
	largest.active, largest.asked = 0, largest.filling
	owner.unwanted.Store(largest.asked)
	owner.yielder.Kick()
}

// UpdateShare tells the store's Share, if it has one, that a memtable has left the view.
func (c *Committer) UpdateShare() {
	if c.opts.Share != nil {
		c.opts.Share.update(c)
	}
}

// yieldMemory freezes the memtable that the Share has asked for.
func (c *Committer) yieldMemory() (bool, error) {
	if m := c.unwanted.Swap(nil); m != nil {
		c.freeze(m)
	}
	return false, nil
}

// flushOldest returns when the oldest memtable, if there is one, is in tables.
func (c *Committer) flushOldest(ctx context.Context) error {
	mems := c.parts.Tree.Peek().Mems
	if len(mems) == 0 {
		return nil
	}
	return c.flush(ctx, mems[len(mems)-1])
}
