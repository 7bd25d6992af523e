package backup

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/winnow/winnow/internal/crypt"
)

// Segments are read ahead in groups of at most so many, and so many bytes.
const (
	readAhead      = 32
	readAheadBytes = 32 << 20
)

// A chain is the segments of one history, in order.
type chain []entry

// listChains returns the chain of each history.
func listChains(ctx context.Context, b Bucket) (map[uint64]chain, error) {
	entries, err := list(ctx, b, segmentsPrefix)
	chains := map[uint64]chain{}
	for _, e := range entries {
		if !e.partial {
			chains[e.number] = append(chains[e.number], e)
		}
	}
	return chains, err
}

// from returns the segments that may have writes after seq.
func (c chain) from(seq uint64) chain {
	return c[max(sort.Search(len(c), func(i int) bool { return c[i].after > seq })-1, 0):]
}

// A fetched segment has an error instead if it could not be read.
type fetched struct {
	*segment
	err error
}

// read yields each segment whole, or else why it cannot, in order.
func (c chain) read(ctx context.Context, b Bucket) iter.Seq2[*segment, error] {
	return func(yield func(*segment, error) bool) {
		for len(c) > 0 {
			n := 1
			for size := c[0].Size; n < min(len(c), readAhead) && size+c[n].Size <= readAheadBytes; n++ {
				size += c[n].Size
			}
			group := make([]fetched, n)
			err := forEach(ctx, n, func(ctx context.Context, i int) error {
				if group[i].segment, group[i].err = readSegment(ctx, b, c[i], true); errors.Is(group[i].err, fs.ErrNotExist) {
					group[i].err = damaged(c[i].Name, "it is missing")
				}
				return nil
			})
			if err != nil {
				yield(nil, err)
				return
			}
			if slices.ContainsFunc(group, func(f fetched) bool { return !yield(f.segment, f.err) }) {
				return
			}
			c = c[n:]
		}
	}
}

// checkFollows returns an error unless s belongs with base r, and nothing is missing between the write seq and it.
func (s *segment) checkFollows(r *record, seq uint64) error {
	if s.Store != r.Store {
		return damaged(s.name(), "it is another store's")
	}
	if s.After > seq && s.Previous > seq {
		return damaged(s.name(), "a segment before it is missing, with the writes from %d on", seq+1)
	}
	return nil
}

func (s *segment) missingBase() error {
	return damaged(s.name(), "the base that it follows is missing")
}

// replay gives to a consumer the frames that follow base r, up to a time unless that is zero.
func (c chain) replay(ctx context.Context, b Bucket, r *record, at time.Time, keys *crypt.Keyring, to consumer) error {
	seq, reached := r.Position.Seq, r.Time
	for s, err := range c.from(seq).read(ctx, b) {
		if err == nil {
			err = s.decrypt(keys)
		}
		if err == nil {
			err = s.checkFollows(r, seq)
		}
		switch {
		case err != nil && reached.Equal(at): // nothing later is needed
			return context.Cause(ctx)
		case err != nil:
			return &brokenChain{err, reached}
		case s.After > seq && at.IsZero():
			return &brokenChain{s.missingBase(), reached}
		case s.After > seq: // a gap, and the base after it is too late
			return nil
		}
		for i, f := range s.Frames {
			if f.Last <= seq {
				continue
			}
			if !at.IsZero() && f.Time.After(at) {
				return nil
			}
			if err := s.decode(i, to); err != nil {
				return err
			}
			seq, reached = f.Last, f.Time
		}
	}
	return nil
}

// A brokenChain error says how far a restore can go.
type brokenChain struct {
	error
	reached time.Time
}

func (e *brokenChain) Unwrap() error { return e.error }

func (e *brokenChain) Error() string {
	return e.error.Error() + " (a restore to " + spell(e.reached) + " does not need it)"
}
