package tree

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/winnow/winnow/internal/engine/work"
)

// erasePoll is how often EraseHistory looks at the holds and the old files, which change without a word.
const erasePoll = 10 * time.Millisecond

// EraseHistory drops the logs that are flushed now, as soon as their holds have passed them, and what
// the manifest has of its own past. It returns when the files that are obsolete by then have gone too.
// If ctx ends first they still go in time, but the logs only while the store stays open.
func (t *Tree) EraseHistory(ctx context.Context) error {
	t.commitMu.Lock()
	upTo := t.manifest.State().LastSeq
	t.history.erased.Store(upTo)
	t.commitMu.Unlock()
	for {
		if err := t.trimHistory(); err != nil {
			return err
		}
		if f := t.Feed(); f == nil || len(f.History) == 0 || f.History[0].Last > upTo {
			break
		}
		if err := work.Sleep(ctx, erasePoll); err != nil {
			return err
		}
	}
	if err := t.RollOver(); err != nil {
		return err
	}
	return t.cleaner.awaitObsolete(ctx)
}

// awaitObsolete returns when the logs and files that are obsolete now have been removed, or with the
// error that keeps one. Besides the user's readers, a compaction or a sample for dead data may still hold them.
func (c *fileCleaner) awaitObsolete(ctx context.Context) error {
	c.mu.Lock()
	left := slices.Collect(maps.Keys(c.obsolete))
	c.mu.Unlock()
	for {
		if err := c.worker.Finish(ctx); err != nil {
			return err
		}
		c.mu.Lock()
		left = slices.DeleteFunc(left, func(path string) bool { return !c.obsolete[path] })
		c.mu.Unlock()
		if len(left) == 0 {
			return nil
		}
		if err := work.Sleep(ctx, erasePoll); err != nil {
			return err
		}
	}
}
