package commit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/wal"
)

// The logPreparer keeps a spare log ready, so that starting a memtable waits for no disk.
type logPreparer struct {
	worker *work.Worker
	tree   *tree.Tree
	opts   wal.Options // but for those that follow from the tree

	spare    atomic.Pointer[tree.Memtable] // has a log that the manifest names, and no table yet
	made     atomic.Uint64                 // counts spares, once they can be taken
	creating sync.Mutex                    // so that logs are used in the order of their numbers
}

func newLogPreparer(group *work.Group, t *tree.Tree, opts wal.Options) *logPreparer {
	l := &logPreparer{tree: t, opts: opts}
	l.worker = group.NewWorker("creating a log", 1, func() (bool, error) { return false, l.create() })
	return l
}

// prepare has a spare made in the background.
func (l *logPreparer) prepare() {
	if l.spare.Load() == nil && l.worker.Failure() == nil {
		l.worker.Kick()
	}
}

// take returns the spare, or nil.
func (l *logPreparer) take() *tree.Memtable { return l.spare.Swap(nil) }

// await returns when more than so many spares have been made. Another writer may take the new one first.
func (l *logPreparer) await(ctx context.Context, made uint64) error {
	return l.worker.Await(ctx, func() bool { return l.made.Load() > made })
}

func (l *logPreparer) create() error {
	l.creating.Lock()
	defer l.creating.Unlock()
	if l.spare.Load() != nil {
		return nil
	}
	if err := l.tree.ResolveDoubt(); err != nil {
		return err
	}
	number := l.tree.NewNumber()
	path := l.tree.Dir.LogPath(number)
	opts := l.opts
	opts.Format, opts.Secret = l.tree.Format(), l.tree.Keys().Log(number)
	log, err := wal.Create(l.tree.FS(), path, opts)
	if err != nil {
		return err
	}
	if err := l.tree.Commit(&manifest.Edit{AddLogs: []uint64{number}}, []string{path}, nil); err != nil {
		return errors.Join(err, log.Close())
	}
	l.spare.Store(&tree.Memtable{Log: log, LogNumber: number})
	l.made.Add(1)
	return nil
}

// discard gives up the spare. Its file goes with the next log that is flushed.
func (l *logPreparer) discard() {
	l.creating.Lock()
	defer l.creating.Unlock()
	if m := l.take(); m != nil {
		_ = m.Log.Close() // it holds nothing
	}
}
