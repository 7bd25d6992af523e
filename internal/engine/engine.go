// Package engine is the store behind the root package's API.
//
// Readers see the store through an immutable view: some memtables and a version of the
// tree. Each other part owns its state and changes the store by publishing a new view:
//
//	tree       the current view, the manifest and the snapshots
//	committer  orders writes, and puts each in the log and then the memtable
//	logs       prepares the next log, and syncs those in use
//	flusher    turns full memtables into tables
//	compactor  runs the compactions that the picker plans
//	janitor    removes files, and its recycler frees memtables, once no reader can reach them
//	tidier     starts the flushes and compactions that only deletions call for
//	flattener  compacts level 0 when scans call for it
//
// Locks are taken in this order: committer, logs, compactor, tree.commitMu, tree.mu.
// No background work that a writer may wait for takes the committer's lock.
package engine

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/pin"
	"github.com/winnow/winnow/memtable"
)

// env is what all parts share. Its fields are set by Open and never change.
type env struct {
	Config
	pins   *pin.Set
	shelf  *manifest.TableSet
	pool   *memtable.Pool
	picker *compaction.Picker
	job    *compaction.Job
	clock  *clock
	stats  *counters
	life   *lifetime
	secret [manifest.SecretSize]byte
}

// Engine is an open store.
type Engine struct {
	*env
	tree      *tree
	committer *committer
	logs      *logs
	flusher   *flusher
	compactor *compactor
	tidier    *tidier
	flattener *flattener
	turns     turns

	lock      io.Closer // nil if read-only
	closeOnce sync.Once
}

// start wires the parts together around a recovered tree.
func start(t *tree, lock io.Closer) *Engine {
	e := &Engine{env: t.env, tree: t, lock: lock, turns: newTurns()}
	e.compactor = newCompactor(t)
	e.flusher = newFlusher(t, e.compactor)
	e.logs = newLogs(t)
	e.committer = newCommitter(t, e.logs, e.flusher, e.compactor)
	e.tidier, e.flattener = newTidier(e.committer), newFlattener(e.committer)
	e.committer.tidier, e.logs.committer = e.tidier, e.committer
	if !e.ReadOnly {
		for _, w := range e.workers() {
			w.start()
		}
		e.compactor.kick()
	}
	return e
}

func (e *Engine) workers() []*worker {
	return []*worker{
		e.logs.syncer, e.logs.preparer, e.flusher.worker, e.tidier.worker, e.flattener.worker, e.compactor.worker,
		e.tree.mender, e.tree.janitor.views.worker, e.tree.janitor.worker,
	}
}

// Step does one piece of pending background work for a Stepped engine, and reports
// whether there was any.
func (e *Engine) Step() bool {
	for _, w := range e.workers() {
		if w.step() {
			return true
		}
	}
	return false
}

// Tick makes due, in a Stepped engine, the work that timers would start: retries and the
// periodic sync.
func (e *Engine) Tick() {
	for _, w := range e.workers() {
		w.ring()
	}
}

// Health returns what now holds back writes or background work, or nil.
func (e *Engine) Health() error {
	if err := e.Err(); err != nil {
		return err
	}
	var errs []error
	for _, w := range e.workers() {
		errs = append(errs, w.failure())
	}
	return errors.Join(errs...)
}

// Err returns ErrClosed once Close has been called.
func (e *Engine) Err() error {
	if e.life.closed.Load() {
		return base.ErrClosed
	}
	return nil
}

func (e *Engine) writable() error {
	if err := e.Err(); err != nil || !e.ReadOnly {
		return err
	}
	return base.ErrReadOnly
}

// longCall runs a call that changes the store, and that Close cancels and waits for.
func (e *Engine) longCall(ctx context.Context, call func(context.Context) error) error {
	if err := e.writable(); err != nil {
		return err
	}
	return e.life.call(ctx, call)
}

// Flush writes the memtables to tables.
func (e *Engine) Flush() error {
	return e.longCall(context.Background(), func(ctx context.Context) error {
		if err := e.committer.flush(ctx); err != nil {
			return err
		}
		return e.tree.janitor.sweep(ctx)
	})
}

// Compact merges all that lies in span into the last level, under the present options.
func (e *Engine) Compact(ctx context.Context, span base.Range) error {
	return e.longCall(ctx, func(ctx context.Context) error {
		if span.Empty() {
			return nil
		}
		before := e.tree.nextFile.Load()
		if err := e.committer.flush(ctx); err != nil {
			return err
		}
		if err := e.compactor.compactRange(ctx, span, before); err != nil {
			return err
		}
		return e.tree.janitor.sweep(ctx)
	})
}

// Settle waits until no flush or compaction is running or due.
func (e *Engine) Settle(ctx context.Context) error {
	return e.life.call(ctx, func(ctx context.Context) error {
		if e.ReadOnly {
			return nil
		}
		for _, w := range []*worker{e.flusher.worker, e.tidier.worker, e.flattener.worker, e.compactor.worker, e.tree.mender} {
			if err := w.finish(ctx); err != nil {
				return err
			}
		}
		return e.tree.janitor.sweep(ctx)
	})
}

// Close makes all writes durable and releases the store. Only the first call returns an error.
func (e *Engine) Close() (err error) {
	e.closeOnce.Do(func() {
		e.life.end()
		e.committer.close()
		e.life.wait()
		if !e.ReadOnly {
			err = e.persist()
		}
		e.logs.close()
		e.tree.close()
		if e.lock != nil {
			err = errors.Join(err, e.lock.Close())
		}
	})
	return err
}

// persist leaves the store with no log, so that the next Open has nothing to replay.
// If it cannot, the logs do as well once they are synced, unless the manifest is in doubt:
// the next Open could then show a load that has failed.
func (e *Engine) persist() error {
	var err error
	for more := true; more && err == nil; {
		more, err = e.flusher.flushOldest()
	}
	if err != nil {
		for _, m := range e.tree.peek().oldestFirst() {
			if syncErr := m.log.Sync(); syncErr != nil {
				return errors.Join(syncErr, err)
			}
		}
	} else {
		err = e.tree.seal()
	}
	if err == nil || e.tree.inDoubt() {
		return err
	}
	e.Logger.Warn("closing with work left for the next Open", "error", err)
	return nil
}
