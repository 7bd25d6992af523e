package commit

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
)

// A memtable is flushed after so many idle delays without a write.
const (
	quietIfLarge = 1 // if it deletes, has keys that expire, or holds largeMemtable bytes
	quietIfSmall = 6 // even a small put may overwrite a large value
	// With deletions it is flushed after this many, even if writes trickle on.
	maxIdleDelays = 12

	largeMemtable = 1 << 20
)

// The idleFlusher freezes a memtable that is not going to fill soon. The space of what its writes
// replace comes back only once they are in a table.
type idleFlusher struct {
	worker  *work.Worker
	stepped bool
	delay   time.Duration
	visible func() uint64
	freeze  func(*tree.Memtable)
	deletes atomic.Bool // watched has an entry that deletes or expires

	mu      sync.Mutex // guards what follows
	watched *tree.Memtable
	seq     uint64 // the last write at the last look
	quiet   int    // looks in a row that found no new write
	waited  int    // looks since the first deletion
}

func newIdleFlusher(group *work.Group, delay time.Duration, visible func() uint64, freeze func(*tree.Memtable)) *idleFlusher {
	f := &idleFlusher{stepped: group.Stepped(), delay: delay, visible: visible, freeze: freeze}
	f.worker = group.NewWorker("flushing an idle memtable", 1, func() (bool, error) {
		if m := f.look(); m != nil {
			f.freeze(m)
		}
		return false, nil
	})
	return f
}

// watch starts on a new memtable, which is about to get its first write.
func (f *idleFlusher) watch(m *tree.Memtable) {
	if f.stepped {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watched = m
	f.seq = m.After + 1
	f.quiet, f.waited = 0, 0
	f.deletes.Store(false)
	f.worker.KickIn(f.delay)
}

func (f *idleFlusher) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watched = nil
}

func (f *idleFlusher) noteDeletion() {
	if !f.deletes.Load() {
		f.deletes.Store(true)
	}
}

// look returns the memtable if it is due, and otherwise sets the alarm for the next look.
func (f *idleFlusher) look() *tree.Memtable {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.watched
	if m == nil || m.Frozen() {
		f.watched = nil
		return nil
	}
	f.quiet++
	if seq := f.visible(); seq != f.seq {
		f.seq = seq
		f.quiet = 0
	}
	need := quietIfSmall
	if f.deletes.Load() {
		f.waited++
	}
	if f.waited > 0 || m.Bytes.Load() >= largeMemtable {
		need = quietIfLarge
	}
	if f.quiet < need && f.waited < maxIdleDelays {
		f.worker.KickIn(f.delay)
		return nil
	}
	f.watched = nil
	return m
}
