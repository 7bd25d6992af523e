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
	"github.com/winnow/winnow/internal/manifest"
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

// checkFollows returns an error unless s belongs with base r, and nothing is missing between a position and it.
func (s *segment) checkFollows(r *record, from manifest.Position) error {
	if s.Store != r.Store {
		return damaged(s.name(), "it is another store's")
	}
	if s.After > from.Seq && s.Previous > from.Seq {
		return damaged(s.name(), "a segment before it is missing, with the writes from %d on", from.Seq+1)
	}
	return s.checkLine(from)
}

// checkLine returns an error if s has or follows another write of the same number as p. A store that has
// lost writes uses their numbers again, and the two lines together would give a state that it never had.
func (s *segment) checkLine(p manifest.Position) error {
	if s.After <= p.Seq && p.Seq <= s.Last.Seq && s.epochOf(p.Seq) != p.Epoch {
		return damaged(s.name(), "it is from another line of writes than the one that led to %v", p)
	}
	return nil
}

func (s *segment) missingBase() error {
	return damaged(s.name(), "the base that it follows is missing")
}

// replay gives to a consumer the frames that follow base r, up to a time unless that is zero.
func (c chain) replay(ctx context.Context, b Bucket, r *record, at time.Time, keys *crypt.Keyring, to consumer) error {
	from, reached := r.Position, r.Time
	for s, err := range c.from(from.Seq).read(ctx, b) {
		if err == nil {
			err = s.decrypt(keys)
		}
		if err == nil {
			err = s.checkFollows(r, from)
		}
		switch {
		case err != nil && reached.Equal(at): // nothing later is needed
			return context.Cause(ctx)
		case err != nil:
			return &brokenChain{err, reached}
		case s.After > from.Seq && at.IsZero():
			return &brokenChain{s.missingBase(), reached}
		case s.After > from.Seq: // a gap, and the base after it is too late
			return nil
		}
		for i, f := range s.Frames {
			if f.Last <= from.Seq {
				continue
			}
			if !at.IsZero() && f.Time.After(at) {
				return nil
			}
			if err := s.decode(i, to); err != nil {
				return err
			}
			from, reached = manifest.Position{Epoch: s.epochOf(f.Last), Seq: f.Last}, f.Time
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
