package engine

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/wal"
)

// logs keeps a spare log ready, so that starting a memtable waits for no disk, and
// syncs the logs in use.
type logs struct {
	*env
	tree             *tree
	committer        *committer
	preparer, syncer *worker
	dirty            atomic.Bool // something was written since the last periodic sync began

	spare    atomic.Pointer[memory] // has a log that the manifest names, and no memtable yet
	creating sync.Mutex             // so that logs are used in the order of their numbers
}

func newLogs(t *tree) *logs {
	l := &logs{env: t.env, tree: t}
	l.preparer = newWorker(t.env, "creating a log", 1, func() (bool, error) { return false, l.create() })
	l.syncer = newWorker(t.env, "syncing the log", 1, func() (bool, error) {
		l.dirty.Store(false)
		return false, l.sync()
	})
	return l
}

// prepare has a spare made in the background.
func (l *logs) prepare() {
	if l.spare.Load() == nil && l.preparer.failure() == nil {
		l.preparer.kick()
	}
}

// take returns the spare, waiting for one if need be.
func (l *logs) take() (*memory, error) {
	if err := l.preparer.await(l.life.ctx, func() bool { return l.spare.Load() != nil }); err != nil {
		return nil, err
	}
	return l.spare.Swap(nil), nil
}

func (l *logs) create() error {
	l.creating.Lock()
	defer l.creating.Unlock()
	if l.spare.Load() != nil {
		return nil
	}
	if err := l.tree.resolveDoubt(); err != nil {
		return err
	}
	number := l.tree.newNumber()
	path := manifest.Path(l.Dir, number, manifest.LogExt)
	log, err := wal.Create(sweptFS{l.FS, l.tree.janitor}, path, wal.Options{Buffered: l.Sync})
	if err != nil {
		return err
	}
	if err := l.tree.commit(&manifest.Edit{AddLogs: []uint64{number}}, []string{path}, nil); err != nil {
		return errors.Join(err, log.Close())
	}
	l.spare.Store(&memory{log: log, logNumber: number})
	return nil
}

// close gives up the spare. Its file goes with the next log that is flushed.
func (l *logs) close() {
	l.creating.Lock()
	defer l.creating.Unlock()
	if m := l.spare.Swap(nil); m != nil {
		_ = m.log.Close() // it holds nothing
	}
}

// written starts the clock for the periodic sync, unless it is running.
func (l *logs) written() {
	if !l.dirty.Load() {
		l.dirty.Store(true)
		l.syncer.kickIn(l.SyncInterval)
	}
}

// Sync makes all earlier writes durable.
func (e *Engine) Sync() error {
	if err := e.writable(); err != nil || e.Config.Sync {
		return err
	}
	return e.logs.sync()
}

// sync goes from the oldest log to the newest, so that a marker in one also vouches for
// those before it. A log that has failed is made durable by flushing its memtable.
func (l *logs) sync() error {
	v := l.tree.view.Load()
	if v == nil {
		return base.ErrClosed
	}
	for _, m := range v.oldestFirst() {
		failedBefore := m.log.Err() != nil
		err := m.log.Sync()
		if err == nil || m.flushed.Load() {
			continue
		}
		if l.committer.freeze(m); failedBefore {
			err = l.committer.flusher.await(l.life.ctx, m.flushed.Load)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
