// Package winnow is an embedded, ordered key-value store.
//
// It is an LSM tree in which every table carries a Bloom filter that answers from one
// cache line, so a read skips the tables that do not have its key before it touches the disk.
//
// Keys are ordered bytewise. Empty keys and values are ordinary, and nil is the same as
// empty. Arguments are copied, and results belong to the caller unless a method says otherwise.
//
// A write that has returned survives the death of the process. After a power loss the store
// holds a prefix of the writes, in whole batches, that includes everything synced.
// Damage is reported as [ErrCorrupt], never as data and never as [ErrNotFound].
//
// # Where to look
//
//   - Reads and writes: [Reader] and [Writer] name those that a [DB], a [Keyspace] and a [Txn] share.
//   - Several writes at once: [Batch]. With reads among them: [DB.Update]. Very many: [Loader].
//   - Several reads of one moment: [Snapshot].
//   - Keys that expire: [WithTTL]. Counters and other changes without a read: [DB.Merge].
//   - Separate sets of keys in one store: [DB.Keyspace]. One budget for many stores: [Memory].
//   - Following the writes: [DB.Changes]. Reading from another process: [Options.ReadOnly] and [DB.Refresh].
//   - A copy to open: [DB.Checkpoint] or, under other options, [DB.Copy]. A copy in one stream:
//     [DB.Backup]. Incremental and continuous backups:
//     package [github.com/winnow/winnow/backup].
//   - Encryption at rest: [Options.EncryptionKey].
//   - Looking inside: [DB.Stats], [DB.Health] and [DB.Explain].
package winnow

import (
	"context"
	"errors"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/engine/txn"
)

// DB is an open store. Every method is safe from any goroutine, and single operations are
// linearizable.
//
// Its reads and writes are those of the default keyspace. See [DB.Keyspace] for others.
type DB struct{ writer }

// Open opens the store in dir, and creates it if there is none. With nil options it uses
// good defaults, filters included.
//
// One writer at a time can have a store open; another gets [ErrLocked]. The store holds the
// directory itself, so it goes on with the same files if that is renamed, or the working
// directory changes.
func Open(dir string, opts *Options) (*DB, error) {
	cfg, err := opts.config(dir)
	if err != nil {
		return nil, err
	}
	return open(cfg)
}

func open(cfg engine.Config) (*DB, error) {
	e, err := engine.Open(cfg)
	if err != nil {
		return nil, err
	}
	return &DB{writer{reader{engine: e}}}, nil
}

// Close makes every write durable, cancels long calls and releases the store. Other calls
// then return [ErrClosed], on its iterators, snapshots and transactions too. Close may be
// called again, and then returns nil.
func (db *DB) Close() error { return db.engine.Close() }

// Write applies b atomically, in all its keyspaces. It leaves b as it was, so b can be written again.
func (db *DB) Write(b *Batch) error {
	if b == nil {
		return errors.New("winnow: Write of a nil batch")
	}
	b = b.whole()
	if b.err != nil {
		return b.err
	}
	if b.store != nil && b.store != db.engine {
		return tree.ErrForeign
	}
	ops := b.resolve(db.engine)
	if !b.keepsTTL {
		return db.engine.Committer.ApplyBatch(&ops)
	}
	return db.engine.Txns.Update(context.Background(), func(t *txn.Txn) (err error) {
		var op base.Entry
		for r := batch.NewReader(ops.Data); err == nil && r.Next(&op); {
			err = t.Add(op)
		}
		return err
	})
}

// Sync returns when all earlier writes are on disk. Concurrent callers share one sync. If the
// store's files were removed, the error wraps fs.ErrNotExist, as do those of Health and Close.
func (db *DB) Sync() error { return db.engine.Committer.Sync() }

// Flush writes the memtables to tables. The store does so by itself; this is for tests and
// measurements.
func (db *DB) Flush() error { return db.engine.Flush() }

// Compact merges everything in r into the last level, and rebuilds its tables and their
// filters under the present options. The zero Range is the whole keyspace. It returns when the
// files that it replaced are gone, for which it may have to wait out a compaction of other keys.
// No file then holds what was deleted in r, unless an older snapshot, iterator or backup is still
// open, or the feed's history has it: see [DB.EraseHistory].
func (db *writer) Compact(ctx context.Context, r Range) error {
	return db.engine.Compact(ctx, db.keyspace, base.Range(r))
}

// WaitForCompaction returns when no flush or compaction is running or due, or with the
// error that stops one. That includes the freeing of space which an idle store would come to.
func (db *DB) WaitForCompaction(ctx context.Context) error { return db.engine.Settle(ctx) }

// Estimate is about how much a range holds.
type Estimate struct {
	Bytes int64 // as stored: compressed in tables, and raw in memtables
	Keys  int64
}

// Estimate returns about how much lies in r, without scanning it. Tables are measured in whole
// blocks. A key that was overwritten or deleted, or has expired, counts until a compaction
// removes it.
func (db *writer) Estimate(r Range) (Estimate, error) {
	size, keys, err := db.engine.Reader.Estimate(db.keyspace, base.Range(r))
	return Estimate{size, keys}, err
}

// Check reads the whole store from disk. It verifies every checksum, the order of the keys
// and of the levels, and that each key passes its table's filter. Its error joins one
// [ErrCorrupt] for each damaged file.
func (db *DB) Check(ctx context.Context) error { return db.engine.Check(ctx) }

// Health returns what now holds back writes or background work, or nil: a failure, a stalled or
// full disk, a damaged table. An error clears by itself when its cause does, except that a table
// counts as damaged until it is dropped or [DB.Check] finds it whole.
func (db *DB) Health() error { return db.engine.Health() }
