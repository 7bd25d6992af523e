package winnowraft

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/winnow/winnow"
)

// reader gives Node, Keyspace and their local views the same reads.
type reader struct {
	node     *Node
	keyspace string
	local    bool
}

// read runs use on the state, and again if a snapshot or a drop closed what it was reading.
func (r *reader) read(ctx context.Context, use func(*state) error) error {
	if !r.local {
		if err := r.node.barrier(ctx); err != nil {
			return err
		}
	}
	for {
		s, err := r.node.machine.current()
		if err != nil {
			return err
		}
		drops := s.drops.Load()
		if err := use(s); !errors.Is(err, winnow.ErrClosed) || !r.node.changedSince(s, drops) {
			return err
		}
	}
}

// changedSince reports whether the state has been replaced, or has had more drops than those.
func (n *Node) changedSince(s *state, drops uint64) bool {
	now, _ := n.machine.current()
	return now != s || s.drops.Load() != drops
}

// Get returns the value of key, or [winnow.ErrNotFound]. It sees every write that any node had
// acknowledged when it was called, as do all the reads.
func (r *reader) Get(ctx context.Context, key []byte) ([]byte, error) {
	value, _, err := r.GetWithExpiry(ctx, key)
	return value, err
}

// GetWithExpiry is Get, and also returns when the key expires by the cluster's clock, or the zero
// time for never.
func (r *reader) GetWithExpiry(ctx context.Context, key []byte) (value []byte, expiry time.Time, err error) {
	err = r.read(ctx, func(s *state) (err error) {
		value, expiry, err = s.view(nil, r.keyspace).GetWithExpiry(key)
		return err
	})
	return value, expiry, err
}

// Has reports whether key has a value.
func (r *reader) Has(ctx context.Context, key []byte) (found bool, err error) {
	err = r.read(ctx, func(s *state) (err error) {
		found, err = s.view(nil, r.keyspace).Has(key)
		return err
	})
	return found, err
}

// GetMany returns the values of keys, all as of one moment: nil for an absent key, and not nil for
// an empty value.
func (r *reader) GetMany(ctx context.Context, keys [][]byte) (values [][]byte, err error) {
	err = r.read(ctx, func(s *state) (err error) {
		values, err = s.view(nil, r.keyspace).GetMany(keys)
		return err
	})
	return values, err
}

// Scan yields the entries in rng, as of the moment that the loop starts. An error is the last thing
// that it yields. That is [winnow.ErrClosed] if a snapshot from the leader replaces the state meanwhile.
func (r *reader) Scan(ctx context.Context, rng winnow.Range, opts ...winnow.IterOption) iter.Seq2[winnow.Entry, error] {
	rng = cloneRange(rng)
	return func(yield func(winnow.Entry, error) bool) {
		var late error // after the first entry, when the scan cannot begin again
		err := r.read(ctx, func(s *state) error {
			begun := false
			for e, err := range s.view(nil, r.keyspace).Scan(rng, opts...) {
				if err != nil && !begun {
					return err
				} else if late = errors.Join(err, ctx.Err()); late != nil || !yield(e, nil) {
					break
				}
				begun = true
			}
			return nil
		})
		if err := errors.Join(err, late); err != nil {
			yield(winnow.Entry{}, err)
		}
	}
}

func cloneRange(r winnow.Range) winnow.Range {
	return winnow.Range{Start: bytes.Clone(r.Start), End: bytes.Clone(r.End)}
}
