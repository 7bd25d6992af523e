package winnow

import (
	"context"
	"errors"
	"fmt"
)

// EraseHistory removes the logs of all earlier writes, whatever [Options.FeedBytes] says. It is the last
// step in erasing data, after [DB.DropKeyspace], or after a deletion and [DB.Compact].
//
// It waits for what still needs those logs, or a table or blob file that the store is done with: a running
// consumer of the feed that is behind, an older snapshot whose Position was taken, an older iterator,
// a backup or a compaction. So do not call it from a consumer's loop or a scan. Afterwards a position
// from before the last of those writes gives [ErrGap]. If a file cannot be removed, it returns that error.
func (db *DB) EraseHistory(ctx context.Context) error {
	err := db.engine.EraseHistory(ctx)
	if err != nil && errors.Is(err, ctx.Err()) {
		s := db.Stats()
		return fmt.Errorf("winnow: the history is not yet erased (the feed's slowest consumer is %d operations behind; open iterators: %d): %w",
			s.Feed.Lag, s.OpenIterators, err)
	}
	return err
}
