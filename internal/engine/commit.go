package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/memtable"
)

// maxScratch is the largest encoding buffer that is kept for the next write.
const maxScratch = 1 << 20

// The committer puts writes in order. Under its lock a write goes to the log and then
// to the memtable, where readers ignore it until tree.visible reaches it. Under Sync
// that happens outside the lock, after a sync that concurrent writers share.
type committer struct {
	*env
	tree      *tree
	logs      *logs
	flusher   *flusher
	compactor *compactor
	tidier    *tidier

	userBytes atomic.Int64

	mu       sync.Mutex // guards what follows
	active   *memory    // nil until the next write needs one
	lastSeq  uint64
	unsynced sync.WaitGroup // writes that have left the lock and are not yet visible or failed
	// abandoned is the last memtable whose log failed. No later log may be written until
	// it is flushed, since recovery could not get past it.
	abandoned *memory
	nextLook  int64 // the size of active at which tend is due
	pacer     pacer
	scratch   []byte
}

func newCommitter(t *tree, l *logs, f *flusher, c *compactor) *committer {
	return &committer{env: t.env, tree: t, logs: l, flusher: f, compactor: c, lastSeq: t.visible.Load()}
}

// Apply commits one operation.
func (e *Engine) Apply(op *base.Entry) error {
	if err := base.CheckLimits(op); err != nil {
		return err
	}
	if op.Kind == base.KindDeleteRange && !base.Below(op.Key, op.Value) {
		return e.writable()
	}
	return e.committer.commit(op, batch.Batch{}, nil)
}

// Write commits a batch.
func (e *Engine) Write(b batch.Batch) error {
	if b.Count == 0 {
		return e.writable()
	}
	return e.committer.commit(nil, b, nil)
}

// commit writes op or, if that is nil, b. Unless reads is nil, it must not have changed.
func (c *committer) commit(op *base.Entry, b batch.Batch, reads *readSet) error {
	c.mu.Lock()
	end, err := c.append(op, b, reads)
	m, seq := c.active, c.lastSeq
	c.mu.Unlock()
	if err != nil || !c.Sync {
		return err
	}
	if err = m.log.SyncTo(end); err == nil {
		for at := c.tree.visible.Load(); at < seq && !c.tree.visible.CompareAndSwap(at, seq); {
			at = c.tree.visible.Load()
		}
	}
	c.unsynced.Done()
	if err != nil {
		c.logs.preparer.blame(err)
		c.freeze(m)
	}
	return err
}

// append does the part of a commit that needs the lock, and returns the write's end in the log.
func (c *committer) append(op *base.Entry, b batch.Batch, reads *readSet) (end int64, err error) {
	data, count := b.Data, b.Count
	if op != nil {
		data, count = c.encode(op), 1
	}
	if c.active == nil || !c.active.Fits(count, len(data)) {
		if err := c.rotate(count, len(data)); err != nil {
			return 0, err
		}
	}
	if reads != nil {
		if err := c.validate(reads); err != nil {
			return 0, err
		}
	}
	m, hash := c.active, uint64(0)
	if op != nil { // the index is loaded while the log is written
		hash = memtable.Hash(op.Key)
		m.Prefetch(hash)
	}
	if end, err = m.log.Append(data); err != nil {
		return 0, c.giveUp(err)
	}
	var leavesGarbage bool
	if op != nil {
		op.Seq, leavesGarbage = c.lastSeq+1, op.Tag() != byte(base.KindPut)
		m.Add(op, hash)
	} else {
		leavesGarbage = insert(m.Table, data, c.lastSeq)
	}
	c.lastSeq += uint64(count)
	c.applied(len(data), leavesGarbage)
	return end, nil
}

func (c *committer) encode(op *base.Entry) []byte {
	data := batch.Append(c.scratch[:0], op)
	if cap(data) <= maxScratch {
		c.scratch = data
	}
	return data
}

// insert adds a batch to m, after the write numbered seq. It works a few operations ahead,
// so that the index's cache misses overlap. It reports whether any deletes or expires.
func insert(m *memtable.Table, data []byte, seq uint64) (leavesGarbage bool) {
	var ops [16]base.Entry
	var hashes [len(ops)]uint64
	for r, n := batch.NewReader(data), len(ops); n == len(ops); {
		for n = 0; n < len(ops) && r.Next(&ops[n]); n++ {
			hashes[n] = memtable.Hash(ops[n].Key)
		}
		for _, hash := range hashes[:n] {
			m.Prefetch(hash)
		}
		for i := range n {
			seq++
			ops[i].Seq, leavesGarbage = seq, leavesGarbage || ops[i].Tag() != byte(base.KindPut)
			m.Add(&ops[i], hashes[i])
		}
	}
	return leavesGarbage
}

// applied follows a write that is now in the log and the memtable.
func (c *committer) applied(size int, leavesGarbage bool) {
	if c.Sync {
		c.unsynced.Add(1)
	} else {
		c.tree.visible.Store(c.lastSeq)
		c.logs.written()
	}
	c.userBytes.Add(int64(size))
	if leavesGarbage {
		c.tidier.watch(c.active)
	}
	if c.active.Size() >= c.nextLook {
		c.tend()
	}
}

// giveUp ends the active log, which has returned err. Health reports err until a new log exists.
func (c *committer) giveUp(err error) error {
	c.logs.preparer.blame(err)
	c.freezeLocked()
	return err
}

// flush returns when every write before the call is in a table.
func (c *committer) flush(ctx context.Context) error {
	mems := c.tree.peek().mems
	if len(mems) == 0 {
		return nil
	}
	c.freeze(mems[0])
	return c.flusher.await(ctx, mems[0].flushed.Load)
}

// close waits for the write in progress. The store is already closed to new memtables.
func (c *committer) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.freezeLocked()
	c.abandoned, c.scratch = nil, nil
}
