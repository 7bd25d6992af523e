// Package engine opens a store, wires its parts together, and closes it. The parts are the packages
// below this one, and docs/architecture.md is their map.
//
// What concerns all parts at once is here too: Health, Stats, and the compactions that scans call for.
// The package has no lock of its own.
package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/feed"
	"github.com/winnow/winnow/internal/engine/load"
	"github.com/winnow/winnow/internal/engine/metrics"
	"github.com/winnow/winnow/internal/engine/read"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/txn"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/memtable"
)

// Engine is an open store.
type Engine struct {
	Tree      *tree.Tree
	Reader    *read.Reader
	Committer *commit.Committer
	Txns      *txn.Manager

	cfg       Config
	group     *work.Group
	counters  *metrics.Counters
	pool      *memtable.Pool
	ownPool   bool
	writer    *background.Writer
	flusher   *background.Flusher
	compactor *background.Compactor
	reclaimer *background.Reclaimer
	scans     *scanCompactor
	admin     admin.Store
	follower  *follower      // nil unless the store is read-only
	workers   []*work.Worker // in the order in which Step tries them
	closeOnce sync.Once
}

func (e *Engine) backgroundParts() background.Parts {
	return background.Parts{Group: e.group, Tree: e.Tree, Writer: e.writer, Counters: e.counters, Logger: e.cfg.Logger, PartSize: e.cfg.PartSize}
}

// start adds the parts that work on a recovered tree, and lets them run.
func (e *Engine) start() {
	cfg := &e.cfg
	parts := e.backgroundParts()
	var share *commit.Share
	if m := cfg.Memory; m != nil {
		share, parts.FlushSlots, parts.CompactionSlots = m.share, m.flushes, m.compactions
		e.Tree.Tables.Cache.Charge(storeOverhead)
	}
	e.compactor = background.NewCompactor(parts, func(keyspace uint32) {
		e.Committer.ResizeReserve()
		e.reclaimer.Compacted(keyspace)
	})
	e.reclaimer = background.NewReclaimer(parts, e.compactor, cfg.IdleDelay, cfg.Now != nil)
	e.flusher = background.NewFlusher(parts, func(tables []*manifest.Table) {
		e.Committer.UpdateShare()
		e.scans.reset()
		e.compactor.AfterFlush()
		e.reclaimer.Added(tables)
		e.Committer.ResizeReserve()
	})
	e.Committer = commit.New(commit.Options{
		ReadOnly: cfg.ReadOnly, Sync: cfg.Sync, SyncInterval: cfg.SyncInterval, IdleDelay: cfg.IdleDelay,
		MemtableSize: cfg.MemtableSize, Memtables: cfg.memtables(), LogStep: cfg.LogStep, MinKeptSize: cfg.minKeptSize(), Share: share,
	}, commit.Parts{
		Group: e.group, Tree: e.Tree, Pool: e.pool, Counters: e.counters,
		Flusher: e.flusher, Compactor: e.compactor, Reclaimer: e.reclaimer,
	})
	e.scans = newScanCompactor(e)
	e.Reader = read.New(read.Parts{Group: e.group, Tree: e.Tree, Counters: e.counters, Logger: cfg.Logger, Wasted: e.scans.wasted})
	e.Txns = &txn.Manager{Group: e.group, Tree: e.Tree, Reader: e.Reader, Committer: e.Committer, Counters: e.counters}
	if e.workers = e.Tree.Workers(); !cfg.ReadOnly {
		e.Tree.BeginEpoch()
		e.workers = slices.Concat(e.Committer.Workers(), []*work.Worker{
			e.flusher.Worker, e.scans.worker, e.compactor.Worker, e.compactor.Verifier, e.reclaimer.Worker,
		}, e.workers)
		e.flusher.Worker.Kick()
		e.compactor.Worker.Kick()
		e.reclaimer.LookLater()
		e.Committer.ResizeReserve()
	}
	for _, w := range e.workers {
		w.Start()
	}
}

// Err returns ErrClosed once the store is closed.
func (e *Engine) Err() error { return e.group.Err() }

// OwnClock reports whether the store has a clock other than the system's.
func (e *Engine) OwnClock() bool { return e.cfg.Now != nil }

// Step does one piece of pending background work for a Stepped engine, and reports
// whether there was any.
func (e *Engine) Step() bool { return slices.ContainsFunc(e.workers, (*work.Worker).Step) }

// Tick makes due, in a Stepped engine, the work that timers would start.
func (e *Engine) Tick() {
	for _, w := range e.workers {
		w.Ring()
	}
}

// Health returns what now holds back writes or background work, or nil.
func (e *Engine) Health() error {
	if err := e.group.Err(); err != nil {
		return err
	}
	if err := e.Committer.CheckPresent(); err != nil {
		return err
	}
	errs := []error{e.Tree.Dir.Stalled(), e.Committer.Stalled(), background.Damage(e.Keyspaces().Files())}
	for _, w := range e.workers {
		errs = append(errs, w.Failure())
	}
	return errors.Join(errs...)
}

// Flush writes the memtables to tables.
func (e *Engine) Flush() error {
	return e.change(context.Background(), func(ctx context.Context) error { return e.Committer.Flush(ctx) })
}

// Compact merges all that lies in span into the last level, under the present options.
func (e *Engine) Compact(ctx context.Context, keyspace uint32, span base.Range) error {
	return e.change(ctx, func(ctx context.Context) error {
		if _, err := e.Tree.Peek().Keyspace(keyspace); err != nil || span.Empty() {
			return err
		}
		before := e.Tree.NextNumber()
		if err := e.Committer.Flush(ctx); err != nil {
			return err
		}
		if err := e.compactor.CompactRange(ctx, keyspace, span, before); err != nil {
			return err
		}
		if err := e.Tree.RollOver(); err != nil { // the edits name the bounds of tables that are gone
			return err
		}
		return e.Tree.AwaitSurveys(ctx)
	})
}

// change runs a long call that writes, and then waits for the files that it made obsolete to go.
func (e *Engine) change(ctx context.Context, do func(context.Context) error) error {
	if err := e.Committer.Writable(); err != nil {
		return err
	}
	return e.group.CallDetached(ctx, func(ctx context.Context) error {
		if err := do(ctx); err != nil {
			return err
		}
		return e.Tree.Sweep(ctx)
	})
}

// Settle waits until no flush or compaction is running or due, and does what an idle store would.
func (e *Engine) Settle(ctx context.Context) error {
	return e.group.Call(ctx, func(ctx context.Context) error {
		if e.cfg.ReadOnly {
			return nil
		}
		for _, finish := range []func(context.Context) error{
			e.flusher.Worker.Finish,
			e.scans.worker.Finish,
			e.compactor.Worker.Finish,
			func(ctx context.Context) error { return e.reclaimer.Run(ctx, background.Idle) },
			e.compactor.Worker.Finish,
			e.Tree.AwaitManifest,
			e.Tree.Sweep,
		} {
			if err := finish(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// NewLoader returns a loader that adds to a keyspace's content, or replaces it.
func (e *Engine) NewLoader(keyspace uint32, replace bool) *load.Loader {
	return load.New(load.Parts{Group: e.group, Tree: e.Tree, Writer: e.writer, Committer: e.Committer, Counters: e.counters}, keyspace, replace)
}

// Checkpoint makes a store in dir on fsys that holds what this one holds now, with the same file mode.
func (e *Engine) Checkpoint(ctx context.Context, fsys vfs.FS, dir string) error {
	to := e.cfg
	to.FS, to.Dir = fsys, dir
	return e.group.Call(ctx, func(ctx context.Context) error { return e.admin.Checkpoint(ctx, to.Place()) })
}

// Check reads every file from the disk again, and reports all that are damaged.
func (e *Engine) Check(ctx context.Context) error {
	defer e.compactor.Worker.Kick() // a table may have lost its mark of damage
	return e.group.CallDetached(ctx, func(ctx context.Context) error {
		return errors.Join(e.admin.Check(ctx), feed.CheckHistory(ctx, e.Tree))
	})
}

// Cursor returns a place in the change feed, which the caller closes.
func (e *Engine) Cursor(after manifest.Position) *feed.Cursor {
	p := feed.Parts{Group: e.group, Tree: e.Tree}
	if !e.cfg.ReadOnly {
		p.Committer = e.Committer
	}
	return feed.Open(p, after)
}

// Close makes all writes durable and releases the store. Only the first call returns an error.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.group.End()
		e.Tree.EndHolds()
		e.Committer.Close()
		e.group.Wait()
		if !e.cfg.ReadOnly {
			err = e.persist()
		}
		for _, w := range e.workers {
			w.Stop()
		}
		e.Committer.Release()
		e.Tree.Close()
		e.releaseMemory()
		err = errors.Join(err, e.Tree.Dir.Close())
	})
	return err
}

// persist leaves the store with no log, so that the next Open has nothing to replay.
// If it cannot, the logs do as well once they are synced, unless the manifest is in doubt:
// the next Open could then show a load that has failed.
func (e *Engine) persist() error {
	var err error
	for more := true; more && err == nil; {
		more, err = e.flusher.FlushOldest()
	}
	var syncErr error
	if err != nil {
		syncErr = e.Tree.Peek().SyncLogs()
	} else {
		err = e.Tree.Seal()
	}
	if gone := e.Tree.CheckClosed(); gone != nil {
		return gone
	}
	if err == nil || syncErr != nil || e.Tree.InDoubt() {
		return errors.Join(syncErr, err)
	}
	e.cfg.Logger.Warn("closing with work left for the next Open", "error", err)
	return nil
}
