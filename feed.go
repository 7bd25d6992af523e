package winnow

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/feed"
	"github.com/winnow/winnow/internal/manifest"
)

// Position is the state of a store after one of its commits. It can be compared with ==, and saved
// as text. The zero Position is the empty store, before its first write.
type Position struct{ at manifest.Position }

// MarshalText implements encoding.TextMarshaler.
func (p Position) MarshalText() ([]byte, error) { return p.at.MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Position) UnmarshalText(text []byte) error { return p.at.UnmarshalText(text) }

// String returns the position's text.
func (p Position) String() string { return p.at.String() }

// Position returns the position from which [DB.Changes] gives all that the snapshot lacks. From the
// first call until Close the snapshot holds that history as a consumer does, so call it before a
// long scan. In a store of format 1 it is zero.
func (s *Snapshot) Position() Position { return Position{s.snapshot.Position()} }

// Change is one write, batch or transaction, or the drop of a keyspace. It belongs to the caller.
// A small key or value that is kept also keeps up to 4 KiB of its neighbours.
type Change struct {
	Position Position // of the store after it
	Ops      []Op     // a put has the time at which it expires, and never KeepTTL
}

// Changes yields every commit after a position, in all keyspaces: whole, in order, and once it is
// durable. It waits for more, and has the store sync sooner meanwhile. It ends only with an error:
// the context's, [ErrClosed], one from the disk, or [ErrGap] where it would have to skip something,
// such as a bulk load.
//
// From the call until the loop or ctx ends, the store keeps up to 1 GiB of history for the consumer,
// and writers never wait for it. To go on after a restart, see [Options.FeedBytes].
//
// A read-only store follows its writer without [DB.Refresh]. It cannot make that writer sync, nor keep
// history. The feed needs format 2.
func (db *DB) Changes(ctx context.Context, after Position) iter.Seq2[Change, error] {
	return db.changes(ctx, after, nil)
}

// ChangesIn is [DB.Changes] for a range of keys in the keyspace of some name, which is empty for
// the default one. It cuts range deletions to r, and goes on to a new keyspace of that name after a drop.
//
// For every 64 KiB or so that it passes over, it yields a Change with no Ops, so that a position
// which is saved does not fall out of the history.
func (db *DB) ChangesIn(ctx context.Context, after Position, keyspace string, r Range) iter.Seq2[Change, error] {
	return db.changes(ctx, after, &selection{keyspace, base.Range(r).Clone()})
}

// progressBytes is how much ChangesIn passes over without a word.
const progressBytes = 64 << 10

func (db *DB) changes(ctx context.Context, after Position, only *selection) iter.Seq2[Change, error] {
	// The caller may close its snapshot before it starts the loop.
	hold := db.engine.Tree.Hold(after.at.Seq)
	stop := context.AfterFunc(ctx, hold.Release)
	return func(yield func(Change, error) bool) {
		c := db.engine.Cursor(after.at)
		defer c.Close()
		stop()
		hold.Release()
		d := decoder{cursor: c, only: only}
		for passed := 0; ; {
			b, err := nextCommit(ctx, c)
			var ops []Op
			if err == nil {
				ops, err = d.decode(ctx, b)
			}
			if err != nil {
				yield(Change{}, err)
				return
			}
			if passed += len(b.Data); len(ops) > 0 || passed >= progressBytes {
				if passed = 0; !yield(Change{Position{c.Position()}, ops}, nil) {
					return
				}
			}
		}
	}
}

func nextCommit(ctx context.Context, c *feed.Cursor) (b batch.Batch, err error) {
	for err == nil && b.Count == 0 {
		if err = ctx.Err(); err == nil {
			b, err = c.Next()
		}
		if err == nil && b.Count == 0 {
			err = c.Wait(ctx)
		}
	}
	return b, err
}

// Small changes are cut from shared pieces of about so many bytes, which spares two allocations each.
const (
	sharedBytes = 4 << 10
	sharedOps   = 24
)

// A decoder turns the batches of a cursor into operations whose memory is not used again.
type decoder struct {
	cursor *feed.Cursor
	only   *selection // nil for all
	bytes  []byte     // what is left of the shared pieces
	ops    []Op
}

func (d *decoder) decode(ctx context.Context, b batch.Batch) ([]Op, error) {
	ops := d.ops[:0]
	if cap(ops) < b.Count && d.only == nil {
		ops = make([]Op, 0, max(b.Count, sharedOps))
	}
	var e base.Entry
	for r := batch.NewReader(b.Data); r.Next(&e); {
		var name string
		if e.Keyspace != 0 && e.Kind != base.KindDrop {
			k, err := d.cursor.Keyspace(ctx, e.Keyspace)
			if err != nil {
				return nil, err
			}
			name = k.Name
		}
		op := opOf(&e, name)
		if d.only != nil && !d.only.take(&op) {
			continue
		}
		if op.Kind == OpDeleteRange {
			op.Range = Range(base.Range(op.Range).Clone())
		} else {
			op.Key, op.Value = d.clone(op.Key), d.clone(op.Value)
		}
		ops = append(ops, op)
	}
	if d.ops = ops[len(ops):]; len(ops) == 0 {
		return nil, nil
	}
	return slices.Clip(ops), nil
}

func (d *decoder) clone(b []byte) []byte {
	if len(b) == 0 || len(b) > sharedBytes/4 {
		return bytes.Clone(b)
	}
	if len(b) > len(d.bytes) {
		d.bytes = make([]byte, sharedBytes)
	}
	n := copy(d.bytes, b)
	b, d.bytes = d.bytes[:n:n], d.bytes[n:]
	return b
}

// A selection is the part of a store that a consumer follows.
type selection struct {
	keyspace string
	keys     base.Range
}

// take reports whether op touches the selection, and cuts it to that.
func (s *selection) take(op *Op) bool {
	switch {
	case op.Keyspace != s.keyspace:
		return false
	case op.Kind == OpDeleteRange:
		cut := base.Range(op.Range).Intersect(s.keys)
		op.Range = Range(cut)
		return !cut.Empty()
	}
	return op.Kind == OpDropKeyspace || s.keys.Contains(op.Key)
}

// Refresh brings a store that is read-only up to what its writer has written, in this process or
// another. It reads only what the logs have gained and, if that has changed, the manifest. Open
// snapshots and iterators keep what they see. For a store that is open for writing it does nothing.
//
// If the writer has since lost writes that this store has shown, the error is [ErrGap]: open it again.
func (db *DB) Refresh() error { return db.engine.Refresh() }

// FeedStats describe the change feed.
type FeedStats struct {
	// Position is that of the present, and Oldest the earliest from which [DB.Changes] can start.
	Position, Oldest Position
	// Limit is [Options.FeedBytes], as the store's writer has set it.
	Limit int64
	// Bytes is the size of the logs that are kept as history. It is part of Stats.DiskBytes.
	Bytes int64
	// Consumers counts the calls of Changes, the streams of backups, and the snapshots that hold history.
	Consumers int
	// Lag is about how many operations the slowest of them is behind.
	Lag int64
}

func (db *DB) feedStats() (s FeedStats) {
	t := db.engine.Tree
	oldest, visible := t.Peek().FlushedSeq, t.Visible()
	f := t.Feed()
	if f == nil {
		return s
	}
	for _, l := range f.History {
		s.Bytes, oldest = s.Bytes+l.Size, min(oldest, l.After)
	}
	consumers, held := t.Holds()
	s.Position, s.Oldest = Position{f.Position(visible)}, Position{f.Position(oldest)}
	s.Limit, s.Consumers, s.Lag = f.Limit, consumers, int64(visible-min(held, visible))
	return s
}
