// Package commit puts writes in order. It owns the active memtable and the logs, decides when a
// memtable is frozen for a flush, and holds writers back when background work or the disk falls behind.
//
// Under the commit lock, Committer.mu, a write goes to the log and then to the memtable, where
// readers ignore it until the tree's visible sequence number reaches it. Under Sync that happens
// outside the lock, after a sync that concurrent writers share.
//
// A writer that has to wait leaves the lock first, so each can heed its own context. The commit
// lock comes before every other lock of the store, and the user's code never runs under it.
package commit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/memtable"
	"github.com/winnow/winnow/wal"
)

// longValue is the size from which a put's value goes to the log from where it is, without a copy.
const longValue = 32 << 10

// Options are the settings of a Committer.
type Options struct {
	ReadOnly     bool
	Sync         bool
	SyncInterval time.Duration
	IdleDelay    time.Duration
	MemtableSize int64
	Memtables    int   // that may exist at once
	LogStep      int64 // see wal.Options.ReserveStep
	// MinKeptSize is the size from which a memtable notes where in its log a value is.
	MinKeptSize int
	Share       *Share // nil unless the store shares its memory
}

// Parts are what a Committer works with.
type Parts struct {
	Group     *work.Group
	Tree      *tree.Tree
	Pool      *memtable.Pool
	Counters  *metrics.Counters
	Flusher   *background.Flusher
	Compactor *background.Compactor
	Reclaimer *background.Reclaimer
}

// Committer is the only way to write.
type Committer struct {
	opts  Options
	parts Parts
	logs  *logPreparer
	idle  *idleFlusher

	syncer, reserver, yielder *work.Worker
	unwanted                  atomic.Pointer[tree.Memtable] // that the Share has asked the yielder to freeze
	unsyncedLog               atomic.Bool                   // something was written since the last periodic sync began
	syncedSeq                 atomic.Uint64                 // the syncer has made the writes up to it durable
	consumers                 atomic.Int32                  // of the feed, that wait for a write
	stall                     atomic.Pointer[stall]
	reclaimAfter              atomic.Int64 // on a full disk, the user's bytes at which deletions are next applied
	tail                      atomic.Pointer[Tail]
	claims                    claims

	mu       sync.Mutex     // guards what follows
	active   *tree.Memtable // nil until the next write needs one
	draining bool           // active takes no more writes, and is frozen once they are synced
	busy     bool           // the last memtable came near to full
	lastSeq  uint64
	logEnd   int64
	unsynced sync.WaitGroup // writes that have left the lock and are not yet visible or failed
	// abandoned is the last memtable whose log failed. No later log may be written until it is
	// flushed, since recovery could not get past it.
	abandoned      *tree.Memtable
	nextThrottleAt int64 // the size of active at which a write takes the slow path
	resumeAt       time.Time
	pacer          pacer
	watches        []*Watch
	scratch        []byte
}

// New returns the committer of a tree that has no active memtable.
func New(opts Options, p Parts) *Committer {
	c := &Committer{opts: opts, parts: p, lastSeq: p.Tree.Visible()}
	c.logs = newLogPreparer(p.Group, p.Tree, wal.Options{Buffered: opts.Sync, ReserveStep: opts.LogStep})
	c.idle = newIdleFlusher(p.Group, opts.IdleDelay, p.Tree.Visible, c.freeze)
	c.syncer = p.Group.NewWorker("syncing the log", 1, func() (bool, error) {
		c.unsyncedLog.Store(false)
		visible := p.Tree.Visible()
		err := c.syncLogs()
		if err == nil {
			c.syncedSeq.Store(visible)
		}
		return false, err
	})
	c.reserver = p.Group.NewWorker("keeping room on the disk", 1, func() (bool, error) { return false, c.fitReserve() })
	c.yielder = p.Group.NewWorker("giving memory back", 1, c.yieldMemory)
	return c
}

// Workers returns the committer's workers.
func (c *Committer) Workers() []*work.Worker {
	return []*work.Worker{c.syncer, c.logs.worker, c.idle.worker, c.reserver, c.yielder}
}

// Writable returns an error if the store is closed or read-only.
func (c *Committer) Writable() error {
	if err := c.parts.Group.Err(); err != nil || !c.opts.ReadOnly {
		return err
	}
	return base.ErrReadOnly
}

// ErrPrepareAgain is how a Precondition's Check asks for another call of Prepare.
var ErrPrepareAgain = errors.New("the precondition is out of date")

// A Precondition must hold at the moment of a write.
type Precondition interface {
	// Prepare does the slow part of the check, without the commit lock.
	Prepare(ctx context.Context) error
	// Check runs under the commit lock, where lastSeq is the last write, and must be quick.
	Check(lastSeq uint64) error
}

// Apply commits one operation.
func (c *Committer) Apply(op *base.Entry) error {
	err := base.CheckLimits(op)
	if op.Kind == base.KindDeleteRange && !base.Below(op.Key, op.Value) {
		return c.Check(op)
	} else if op.Kind == base.KindMerge {
		err = c.Check(op)
	}
	if err != nil {
		return err
	}
	return c.Commit(context.Background(), op, nil, nil, nil)
}

// ApplyBatch commits a batch.
func (c *Committer) ApplyBatch(b *batch.Batch) error {
	if b.Count == 0 {
		return c.Writable()
	}
	if err := c.checkMerges(b); err != nil {
		return err
	}
	return c.Commit(context.Background(), nil, b, nil, nil)
}

// Commit writes op or, if that is nil, b, provided that pre holds or is nil. A claim, if given, goes
// before later claims, and ends once the write has its place.
func (c *Committer) Commit(ctx context.Context, op *base.Entry, b *batch.Batch, pre Precondition, claim *Claim) error {
	var a attempt
	for {
		if c.claims.any() {
			if err := c.yield(ctx, claim, operations(op, b)); err != nil {
				return err
			}
		}
		if pre != nil {
			if err := pre.Prepare(ctx); err != nil {
				return err
			}
		}
		if err := c.lock(ctx); err != nil {
			return err
		}
		tail, blocked, err := c.append(op, b, &a, pre)
		c.mu.Unlock()
		if err == nil && blocked == nothing {
			claim.End()
			return c.awaitOwnSync(ctx, tail)
		}
		if err := c.overcome(ctx, op, b, &a, blocked, err); err != nil {
			return err
		}
	}
}

// append is the part of a commit that needs the lock. It returns a tail only under Sync.
func (c *Committer) append(op *base.Entry, b *batch.Batch, a *attempt, pre Precondition) (*Tail, obstacle, error) {
	if op == nil || op.Keyspace != 0 {
		if err := c.checkKeyspaces(op, b); err != nil {
			return nil, nothing, err
		}
	}
	var head, data []byte
	count := 1
	if op != nil {
		head, data = c.encode(op)
	} else {
		data, count = b.Data, b.Count
	}
	m, size := c.active, len(head)+len(data)
	slow := m == nil || m.Size()+int64(size) >= c.nextThrottleAt || !m.Fits(count, size)
	if slow {
		if blocked, err := c.admit(a, count, size); blocked != nothing || err != nil {
			return nil, blocked, err
		}
		m = c.active
	}
	if pre != nil {
		if err := pre.Check(c.lastSeq); err != nil {
			return nil, nothing, err
		}
	}
	var hash uint64
	if op != nil { // the index is loaded while the log is written
		hash = memtable.HashIn(op.Keyspace, op.Key)
		m.Prefetch(hash)
	}
	if err := c.log(head, data); err != nil {
		return nil, nothing, err
	}
	if size >= c.opts.MinKeptSize && (op != nil || b.Longest >= c.opts.MinKeptSize) {
		c.noteLargeValues(op, b)
	}
	var plain bool
	if op != nil {
		op.Seq = c.lastSeq + 1
		m.Add(op, hash)
		plain = batch.Plain(op)
	} else {
		plain = batch.Insert(m.Table, data, c.lastSeq)
	}
	c.lastSeq += uint64(count)
	c.parts.Counters.UserBytes.Add(int64(size))
	if len(c.watches) > 0 {
		c.showWatches(operations(op, b))
	}
	if !plain {
		c.idle.noteDeletion()
	}
	if slow {
		c.throttle()
	}
	return c.publish(), nothing, nil
}

// operations returns a write as a batch, for a look at its kinds and keys.
func operations(op *base.Entry, b *batch.Batch) []byte {
	if op == nil {
		return b.Data
	}
	withoutValue := *op
	if op.Kind != base.KindDeleteRange {
		withoutValue.Value = nil
	}
	return batch.Append(nil, &withoutValue)
}

// encode returns op as a record in two parts, of which the first may be nil.
func (c *Committer) encode(op *base.Entry) (head, rest []byte) {
	if len(op.Value) >= longValue {
		c.scratch = batch.AppendHead(c.scratch[:0], op)
		return c.scratch, op.Value
	}
	c.scratch = batch.Append(c.scratch[:0], op)
	return nil, c.scratch
}

// log appends a record to the active log. Health reports a failure until a new log exists.
func (c *Committer) log(head, rest []byte) error {
	end, err := c.active.Log.AppendParts(head, rest)
	if err != nil {
		c.logs.worker.ReportError(err)
		if c.active.Log.Err() != nil {
			c.freezeLocked()
		}
		return err
	}
	c.parts.Counters.LogBytes.Add(end - c.logEnd)
	c.logEnd = end
	return nil
}

// Close waits for the writes in progress. The group has ended, so no other can start a memtable.
func (c *Committer) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.freezeLocked()
	c.abandoned = nil
	c.scratch = nil
}

// Release gives up the spare log, once no worker can make another, and leaves the reserve fitted
// to the closed store.
func (c *Committer) Release() {
	c.logs.discard()
	if c.parts.Tree.Dir.CheckManifest() == nil {
		_ = c.fitReserve() // if it falls short, the next Open does what it can
	}
}
