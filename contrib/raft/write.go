package winnowraft

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/winnow/winnow"
)

// allWriters is the weight of FSM.writers, and so the most writes that can be under way.
const allWriters = 1 << 30

var errStale = errors.New("winnowraft: the state has changed since the command was made")

// Write replicates b through r, the Raft that was given f, and returns once a majority has
// it on disk and this node has applied it, atomically. On a follower it returns
// [raft.ErrNotLeader].
//
// Expiry times are fixed here, by the leader's clock. For [winnow.KeepTTL] that takes the
// key's present expiry, so such a batch waits for the writes under way and holds back later
// ones for one round of replication. Other batches are replicated together.
//
// Only puts and deletions in the default keyspace are replicated. A batch with anything else gives
// [errors.ErrUnsupported], and none of it is written.
//
// A key may have one byte less than [winnow.MaxKeySize], and the whole batch a little less
// than [winnow.MaxValueSize]. After [winnow.ErrTooLarge] or [raft.ErrNotLeader] nothing was
// written. After any other error, the end of ctx included, the batch may yet be applied.
func (f *FSM) Write(ctx context.Context, r *raft.Raft, b *winnow.Batch) error {
	b = b.In(nil) // or All might yield another keyspace's operations, as if they were the default one's
	if err := errors.Join(b.Err(), f.Err(), checkSupported(b), checkCommandSize(b.Size())); err != nil {
		return err
	}
	weight := int64(1)
	if keepsTTL(b) {
		weight = allWriters
	}
	if err := f.writers.Acquire(ctx, weight); err != nil {
		return err
	}
	defer f.writers.Release(weight)
	for {
		command, err := f.encode(b)
		if err != nil {
			return err
		}
		// Entries from an earlier leader, or from a Write whose context ended, can be applied
		// ahead of this command despite the semaphore. Its precondition then fails, and the next
		// attempt is encoded from a state that includes them.
		if err := propose(ctx, r, command); !errors.Is(err, errStale) {
			return err
		}
	}
}

// checkSupported refuses a batch of which a command could hold only a part.
func checkSupported(b *winnow.Batch) error {
	elsewhere := b.Len()
	for op := range b.All() {
		if op.Kind == winnow.OpMerge {
			return fmt.Errorf("winnowraft: the batch has a merge, and merges are not replicated: %w", errors.ErrUnsupported)
		}
		elsewhere--
	}
	if elsewhere > 0 {
		return fmt.Errorf("winnowraft: only the default keyspace is replicated, and the batch has operations in others: %w", errors.ErrUnsupported)
	}
	return nil
}

func checkCommandSize(size int) error {
	if size > maxEntrySize {
		return fmt.Errorf("winnowraft: the batch takes %d bytes, and the limit is %d: %w", size, maxEntrySize, winnow.ErrTooLarge)
	}
	return nil
}

func keepsTTL(b *winnow.Batch) bool {
	for op := range b.All() {
		if op.KeepTTL {
			return true
		}
	}
	return false
}

// encode returns the command for b, or the error for which every node would refuse it.
func (f *FSM) encode(b *winnow.Batch) (command []byte, err error) {
	var precondition uint64
	var trial *winnow.Txn
	if keepsTTL(b) {
		trial = f.db.Begin()
		defer trial.Rollback() //nolint:errcheck // it always returns nil
		applied, err := decodeApplied(trial.Get(appliedKey))
		if err != nil {
			return nil, err
		}
		precondition = applied + 1
	}
	command = newCommand(precondition, b.Size()+4*b.Len())
	for op := range b.All() {
		op = stored(op)
		if trial != nil {
			if op.Expiry, err = dryRun(trial, op); err != nil {
				return nil, err
			}
		}
		if command, err = appendOp(command, op); err != nil {
			return nil, err
		}
	}
	if err := checkCommandSize(len(command)); err != nil {
		return nil, err
	}
	_, err = decodeCommand(command, new(winnow.Batch))
	return command, err
}

// dryRun does op in a transaction that will never commit, and returns the expiry that op
// sets. That way KeepTTL sees the earlier operations of its own batch.
func dryRun(trial *winnow.Txn, op winnow.Op) (expiry time.Time, err error) {
	switch {
	case op.Kind == winnow.OpDelete:
		return expiry, trial.Delete(op.Key)
	case op.Kind == winnow.OpDeleteRange:
		return expiry, trial.DeleteRange(op.Range)
	case op.KeepTTL:
		if _, op.Expiry, err = trial.GetWithExpiry(op.Key); err != nil && !errors.Is(err, winnow.ErrNotFound) {
			return expiry, err
		}
	}
	return op.Expiry, trial.Put(op.Key, nil, winnow.WithExpiry(op.Expiry))
}

// propose waits for a command's result. Raft's futures take no context, hence the goroutine.
func propose(ctx context.Context, r *raft.Raft, command []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var timeout time.Duration // 0 is for ever
	if deadline, ok := ctx.Deadline(); ok {
		timeout = max(time.Until(deadline), 1)
	}
	result := make(chan error, 1)
	go func() {
		future := r.Apply(command, timeout)
		err := future.Error()
		if err == nil {
			err, _ = future.Response().(error)
		} else if errors.Is(err, raft.ErrEnqueueTimeout) {
			err = context.DeadlineExceeded
		}
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
