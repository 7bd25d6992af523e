// Package feed reads a store's durable writes in order, from its logs: those of the memtables, and
// those that the tree has kept after their flush.
//
// A Cursor reads with descriptors of its own and takes no lock that a writer waits for. It learns
// what is durable from the committer, or for a read-only store from the files alone.
package feed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/commit"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

// Parts are what a Cursor works with.
type Parts struct {
	Group     *work.Group
	Tree      *tree.Tree
	Committer *commit.Committer // nil if the store is read-only
}

// A state is what a source knows of the store at one moment.
type state struct {
	feed       *manifest.Feed
	keyspaces  *manifest.Keyspaces
	flushedSeq uint64
}

// A source says where the writes are.
type source interface {
	// look returns the state and, unless l is nil, sets how far l is durable. The state covers those writes.
	look(l *log) (state, error)
	// findLive returns the last log that is not yet flushed, is numbered above after, and begins at or
	// before the write that follows seq. It returns nil if there is none.
	findLive(after, seq uint64) (*log, error)
	// reaches reports whether the store has the write seq, durable or not.
	reaches(seq uint64) (bool, error)
	// wait returns when there may be more than what follows seq. The consumer has read so many bytes since it last waited.
	wait(ctx context.Context, seq uint64, read int64) error
}

// A Cursor is a place in the feed. It is for one goroutine at a time.
type Cursor struct {
	parts  Parts
	source source
	hold   *tree.Hold

	at      manifest.Position
	state   state // zero until the position has been checked
	log     *log
	read    int64
	dropped map[uint32]*manifest.Keyspace // what is known of keyspaces that the state has lost
	ahead   *Cursor                       // where findDrop stopped, or nil
}

// Open returns a cursor that holds the history after a position. The zero position is the empty store.
// Next says whether the store has it.
func Open(p Parts, after manifest.Position) *Cursor {
	c := &Cursor{parts: p, hold: p.Tree.Hold(after.Seq), at: after, dropped: map[uint32]*manifest.Keyspace{}}
	if p.Committer != nil {
		c.source = &ownLogs{Parts: p}
	} else {
		c.source = newOthersLogs(p)
	}
	return c
}

// Close releases the history and the open log.
func (c *Cursor) Close() {
	c.log.close()
	c.log = nil
	c.hold.Release()
	c.closeAhead()
}

func (c *Cursor) closeAheadIfPassed() {
	if c.ahead != nil && c.ahead.at.Seq <= c.at.Seq {
		c.closeAhead()
	}
}

func (c *Cursor) closeAhead() {
	if c.ahead != nil {
		c.ahead.Close()
		c.ahead = nil
	}
}

// Position returns the position after the last batch that Next gave.
func (c *Cursor) Position() manifest.Position { return c.at }

// Next returns the next commit, whose bytes hold until the next call. If none is durable yet, it
// returns an empty batch.
func (c *Cursor) Next() (batch.Batch, error) {
	b, err := c.next()
	if closed := c.parts.Group.Err(); closed != nil {
		return batch.Batch{}, closed
	}
	if errors.Is(err, base.ErrCorrupt) && !errors.Is(err, base.ErrGap) { // the way on is the same
		err = fmt.Errorf("%w: %w", base.ErrGap, err)
	}
	return b, err
}

func (c *Cursor) next() (batch.Batch, error) {
	if c.state.feed == nil {
		if err := c.start(); err != nil {
			return batch.Batch{}, err
		}
	}
	for looked := false; ; {
		b, err := c.log.next(c.at.Seq)
		if b.Count > 0 {
			c.at = c.state.feed.Position(c.at.Seq + uint64(b.Count))
			c.read += int64(len(b.Data))
			return b, nil
		}
		if err == nil && looked {
			var moved bool
			if moved, err = c.nextLog(); !moved {
				return batch.Batch{}, err
			}
		}
		if err == nil {
			err = c.look()
		}
		if looked = true; err != nil {
			return batch.Batch{}, err
		}
	}
}

func (c *Cursor) start() error {
	s, err := c.source.look(nil)
	if err != nil {
		return err
	}
	if s.feed == nil {
		return fmt.Errorf("winnow: the change feed needs a store of format 2 (see Options.Format): %w", errors.ErrUnsupported)
	}
	if c.at == (manifest.Position{}) {
		if c.at = s.feed.Position(0); !s.feed.FromEmpty || c.at.Epoch == 0 {
			return c.gap("the history does not go back to an empty store")
		}
	}
	reached, err := c.source.reaches(c.at.Seq)
	if err != nil {
		return err
	}
	if !reached {
		return c.gap(foreign)
	}
	return c.look()
}

const foreign = "the position is another store's, or its writes were lost"

func (c *Cursor) gap(why string) error {
	return fmt.Errorf("%w after %s: %s, so start again from a snapshot", base.ErrGap, c.at, why)
}

// look gives up the history so far, and learns what has been written since.
func (c *Cursor) look() error {
	c.hold.Advance(c.at.Seq)
	c.closeAheadIfPassed()
	s, err := c.source.look(c.log)
	switch {
	case err != nil:
		return err
	case s.feed == nil || !s.feed.Has(c.at) && c.at.Seq >= s.feed.Epochs[0].After:
		return c.gap(foreign)
	case !s.feed.Has(c.at):
		return c.gap(lapsed)
	}
	if old := c.state.keyspaces; old != nil && old != s.keyspaces {
		for _, k := range old.All {
			if s.keyspaces.Find(k.ID) == nil {
				c.dropped[k.ID] = &manifest.Keyspace{ID: k.ID, Name: k.Name, Settings: k.Settings, Operator: k.Operator}
			}
		}
	}
	if s.feed != c.state.feed {
		defer c.hold.Tidy()
	}
	c.state = s
	return nil
}

const lapsed = "the history no longer reaches back to it (see Options.FeedBytes), or a bulk load came since"

// nextLog follows a look that gave nothing. It reports whether another look may.
func (c *Cursor) nextLog() (bool, error) {
	l, err := c.find()
	switch {
	case errors.Is(err, fs.ErrNotExist): // it was dropped since the look, or else is lost
		before := c.state
		if err := c.look(); err != nil || c.state != before {
			return err == nil, err
		}
		return false, fmt.Errorf("%w: %w", base.ErrCorrupt, err)
	case err != nil:
		return false, err
	case l != nil:
		c.log.close()
		c.log = l
		c.hold.Advance(c.at.Seq)
		c.hold.Tidy()
		return true, nil
	case c.state.flushedSeq > c.at.Seq:
		return false, c.gap(lapsed)
	}
	return false, nil
}

func (c *Cursor) find() (*log, error) {
	var after uint64
	if c.log != nil {
		after = c.log.number
	}
	if c.at.Seq >= c.state.flushedSeq {
		return c.source.findLive(after, c.at.Seq)
	}
	for _, past := range c.state.feed.History {
		if past.Number > after && past.After <= c.at.Seq && c.at.Seq < past.Last {
			return openLog(c.parts.Tree.Dir, past.Number, past.After)
		}
	}
	return nil, nil
}

// Wait returns when Next may have more, and has the store sync sooner for that.
func (c *Cursor) Wait(ctx context.Context) error {
	c.hold.Tidy()
	read := c.read
	c.read = 0
	return c.source.wait(ctx, c.at.Seq, read)
}

// Keyspaces returns those that the store had when the cursor last looked.
func (c *Cursor) Keyspaces() *manifest.Keyspaces { return c.state.keyspaces }

// Keyspace describes the keyspace of an operation in the last batch, which is not a drop. One that was dropped before the
// cursor came has only its name.
func (c *Cursor) Keyspace(ctx context.Context, id uint32) (*manifest.Keyspace, error) {
	if k := c.state.keyspaces.Find(id); k != nil {
		return k, nil
	}
	if c.dropped[id] == nil {
		if err := c.findDrop(ctx, id); err != nil {
			return nil, err
		}
	}
	return c.dropped[id], nil
}

// findDrop reads ahead to the drop of a keyspace, which has its name. So the manifest need not keep that.
func (c *Cursor) findDrop(ctx context.Context, id uint32) error {
	if c.closeAheadIfPassed(); c.ahead == nil {
		c.ahead = Open(c.parts, c.at)
		c.ahead.hold.Release() // that of c covers it
	}
	for ahead := c.ahead; c.dropped[id] == nil; {
		b, err := ahead.Next()
		if err == nil && b.Count == 0 {
			err = ahead.Wait(ctx)
		}
		if err != nil {
			c.closeAhead()
			return err
		}
		if found := b.Dropped(); found != 0 && c.dropped[found] == nil {
			var op base.Entry
			r := batch.NewReader(b.Data)
			r.Next(&op)
			c.dropped[found] = &manifest.Keyspace{ID: found, Name: string(op.Key)}
		}
	}
	return nil
}
