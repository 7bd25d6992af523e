package tree

import (
	"context"
	"time"

	"github.com/winnow/winnow/internal/engine/work"
)

// erasePoll is how often EraseHistory looks at the holds, which advance without a word.
const erasePoll = 10 * time.Millisecond

// EraseHistory drops the logs that are flushed now, as soon as their holds have passed them, and what
// the manifest has of its own past. If ctx ends first the logs still go then, unless the store is closed.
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
			return t.RollOver()
		}
		if err := work.Sleep(ctx, erasePoll); err != nil {
			return err
		}
	}
}
