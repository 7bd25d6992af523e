package txn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/work"
)

// After so many losses an Update claims what it read; then the whole spans of its scans, since the
// part in dispute may keep moving; and then it gives up, since its own function is what it loses to.
const (
	claimAfter      = 3
	claimSpansAfter = 5
	giveUpAfter     = 64
)

// minPatience is the least time for which a claim holds other writers back.
const minPatience = 10 * time.Millisecond

// An update is the attempts of one call of Update.
type update struct {
	manager *Manager
	losses  int

	claim    *commit.Claim // nil until it has lost often
	disputed commit.Keys
	patience time.Duration // that the next attempt gets
}

// Update runs fn in a transaction and commits it, again and again until there is no conflict.
func (m *Manager) Update(ctx context.Context, fn func(*Txn) error) error {
	u := update{manager: m}
	defer func() { u.claim.End() }()
	for ; u.losses < giveUpAfter; u.losses++ {
		lost, err := u.attempt(ctx, fn)
		if lost {
			continue
		}
		if ended := ctx.Err(); ended != nil && u.losses > 0 && errors.Is(err, context.Cause(ctx)) && !errors.Is(err, work.ErrDetached) {
			return fmt.Errorf("%w (%w: lost %d times)", err, base.ErrConflict, u.losses)
		}
		return err
	}
	return fmt.Errorf("%w: lost %d times, even with precedence: does the function write to the store outside its transaction?",
		base.ErrConflict, u.losses)
}

// attempt reports lost only for its own commit, not for an ErrConflict that fn returns.
//
// Where there are conflicts it builds on writes that are still waiting for the disk, so that updates
// of one key share a sync. Its own sync covers them. If it writes nothing, it waits for theirs.
func (u *update) attempt(ctx context.Context, fn func(*Txn) error) (lost bool, err error) {
	m := u.manager
	if err := u.ready(ctx); err != nil {
		return false, err
	}
	var tail *commit.Tail
	var began time.Time
	if u.losses > 0 || m.contended.Load() {
		tail = m.Committer.Pending()
	}
	if u.losses > 0 {
		began = time.Now()
	}
	t := m.begin(tail)
	defer t.Rollback()
	if err = fn(t); err == nil {
		err = endOf(ctx)
	}
	committing := err == nil
	if committing {
		switch err = t.commit(ctx, u.claim); {
		case errors.Is(err, base.ErrConflict):
			m.contended.Store(true)
			u.lose(t, began)
			return true, nil
		case err == nil && t.batch.Count > 0, errors.Is(err, work.ErrDetached):
			return false, err
		}
	}
	if !t.snapshot.Pending() {
		return false, err
	}
	u.claim.End()
	m.contended.Store(false)
	if waitErr := m.Committer.Await(ctx, tail); errors.Is(waitErr, work.ErrDetached) {
		return false, waitErr
	}
	// A commit that failed may be in the log. Another attempt could then report that nothing was written.
	return t.snapshot.Lost() && (err == nil || !committing), err
}

// ready returns when the update may start an attempt.
func (u *update) ready(ctx context.Context) error {
	if err := endOf(ctx); err != nil {
		return err
	}
	if err := u.manager.Group.Err(); err != nil || u.claim == nil {
		return err
	}
	return u.manager.Committer.Renew(ctx, u.claim, u.disputed, u.patience)
}

// lose claims what t read, if the update has lost often enough.
func (u *update) lose(t *Txn, began time.Time) {
	if u.losses+1 < claimAfter {
		return
	}
	took := time.Since(began)
	if u.claim == nil {
		u.claim = u.manager.Committer.NewClaim()
		u.patience = minPatience + 2*took
	} else if took > u.patience {
		u.patience += 2 * (took - u.patience)
	}
	u.patience = min(u.patience, commit.MaxYield)
	u.disputed = u.disputed.With(t.first.reads.allRanges(u.losses+1 >= claimSpansAfter))
}

// endOf returns nil until ctx ends, and then an error that is both its error and its cause.
func endOf(ctx context.Context) error {
	err := ctx.Err()
	if err == nil || errors.Is(context.Cause(ctx), err) {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", err, context.Cause(ctx))
}
