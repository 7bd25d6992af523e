package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/base"
)

const (
	// A memtable with deletions is flushed after this many idle delays, even if writes trickle on.
	maxIdleDelays = 12
	// A scan reports a stretch of dead keys if it is at least this long.
	minDeadStretch = 32
	// A purge costs about as much as stepping over purgeBase dead keys, and over
	// purgePerEntry more for each entry that it writes.
	purgeBase     = 50_000
	purgePerEntry = 4
)

// The tidier starts the work that no amount of data calls for. It flushes a memtable
// whose deletions would otherwise wait for ever to free space. And it purges dead keys
// that scans keep stepping over, once that has cost as much as the purge will.
type tidier struct {
	*worker
	committer *committer
	watched   atomic.Pointer[memory] // has entries that delete or expire
	stepped   atomic.Int64           // dead keys, since the last purge
	price     atomic.Int64

	mu            sync.Mutex // guards what follows
	dead          *base.Range
	since, looked time.Time // when watched was set, and when it was last seen at seq
	seq           uint64
}

func newTidier(c *committer) *tidier {
	t := &tidier{committer: c}
	t.price.Store(purgeBase)
	t.worker = newWorker(c.env, "purging deleted keys", 1, func() (bool, error) {
		t.flushIfIdle()
		return false, t.purge()
	})
	return t
}

// watch notes that m has an entry that deletes or expires.
func (t *tidier) watch(m *memory) {
	if t.watched.Load() == m {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watched.Store(m)
	t.since, t.looked, t.seq = time.Now(), time.Now(), t.committer.lastSeq
	t.kickIn(t.env.IdleDelay)
}

func (t *tidier) flushIfIdle() {
	if m := t.idleMemtable(); m != nil {
		t.committer.freeze(m)
	}
}

func (t *tidier) idleMemtable() *memory {
	t.mu.Lock()
	defer t.mu.Unlock()
	m, delay, seq := t.watched.Load(), t.env.IdleDelay, t.committer.tree.visible.Load()
	switch {
	case m == nil || t.env.Stepped:
		return nil
	case m.frozen.Load():
	case time.Since(t.looked) < delay:
		t.kickIn(delay - time.Since(t.looked))
		return nil
	case seq != t.seq && time.Since(t.since) < maxIdleDelays*delay:
		t.looked, t.seq = time.Now(), seq
		t.kickIn(delay)
		return nil
	}
	t.watched.Store(nil)
	return m
}

// steppedOver notes that a scan has stepped over n dead keys in span.
func (t *tidier) steppedOver(span base.Range, n int) {
	if t.env.ReadOnly || span.Empty() || t.stepped.Add(int64(n)) < t.price.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dead == nil {
		t.dead = new(span.Clone())
		t.kick()
	}
}

func (t *tidier) purge() error {
	t.mu.Lock()
	span := t.dead
	t.mu.Unlock()
	if span == nil {
		return nil
	}
	ctx, written := t.env.life.ctx, t.env.stats.tableEntries.Load()
	err := t.committer.flush(ctx)
	if err == nil {
		err = t.committer.compactor.compactRange(ctx, *span, 0)
	}
	t.price.Store(purgeBase + purgePerEntry*(t.env.stats.tableEntries.Load()-written))
	t.stepped.Store(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dead = nil
	return err
}
