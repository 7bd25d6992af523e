package winnow

import (
	"context"
	"errors"
	"fmt"
)

// EraseHistory removes the logs of all earlier writes, whatever [Options.FeedBytes] says. It is the last
// step in erasing data, after [DB.DropKeyspace], or after a deletion and [DB.Compact].
//
// It first waits until every running consumer of the feed has passed those writes, and until every
// snapshot whose Position was taken before them is closed. So do not call it from a consumer's loop.
// Afterwards a position that was saved before the last of them gives [ErrGap].
func (db *DB) EraseHistory(ctx context.Context) error {
	err := db.engine.EraseHistory(ctx)
	if err != nil && errors.Is(err, ctx.Err()) {
		if s := db.feedStats(); s.Lag > 0 {
			return fmt.Errorf("winnow: the history is not yet erased, since a consumer of the feed is %d operations behind: %w", s.Lag, err)
		}
	}
	return err
}
