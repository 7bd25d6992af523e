package winnow

import (
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/merge/operand"
)

// Limits in bytes, whatever the memory budget. Past one, a call returns [ErrTooLarge] at once
// and writes nothing.
const (
	MaxKeySize   = 64 << 10
	MaxValueSize = 256 << 20
	MaxBatchSize = 1 << 30 // as [Batch.Size] counts; also for a transaction
)

// Limits on keyspaces. Past one, a call returns [ErrTooLarge].
const (
	MaxKeyspaces = 10_000 // in a store at once, besides the default one
	MaxNameSize  = 255    // in bytes, of a keyspace or a merge operator
)

// The engine enforces the same limits, or this does not compile.
var _ = [1]struct{}{}[(MaxKeySize^base.MaxKeySize)|(MaxValueSize^base.MaxValueSize)|(MaxBatchSize^base.MaxBatchSize)|
	(MaxKeyspaces^base.MaxKeyspaces)|(MaxNameSize^base.MaxNameSize)]

// Errors to test for with errors.Is. An I/O error wraps its cause, such as syscall.ENOSPC.
var (
	// ErrNotFound means that the key has no value, or one that has expired, or that there is no such keyspace.
	ErrNotFound = base.ErrNotFound
	// ErrClosed means that the store, snapshot, transaction, iterator or loader has ended, or that
	// the keyspace was dropped.
	ErrClosed = base.ErrClosed
	// ErrLocked means that another writer has the store open or, to a read-only Open, that
	// it changes the store too fast for a view to be had.
	ErrLocked = base.ErrLocked
	// ErrReadOnly means that the store was opened with [Options.ReadOnly].
	ErrReadOnly = base.ErrReadOnly
	// ErrTooLarge means that a key, value or batch is past its limit.
	ErrTooLarge = base.ErrTooLarge
	// ErrCorrupt means that a file is damaged or missing. The error names it and the offset.
	// See [Repair].
	ErrCorrupt = base.ErrCorrupt
	// ErrVersion means that a file has a newer format than this library reads.
	ErrVersion = base.ErrVersion
	// ErrKey means that [Options.EncryptionKey] is wrong or missing, or was given for a store or a
	// backup that is not encrypted. Nothing was changed.
	ErrKey = crypt.ErrKey
	// ErrConflict means that something which a transaction read has changed. Nothing was written.
	ErrConflict = base.ErrConflict
	// ErrMerge means that a keyspace lacks its [MergeOperator], or that this refused an operand or failed.
	ErrMerge = operand.ErrMerge
	// ErrGap means that the history after a [Position] is gone, or is another store's. Start again
	// from a snapshot.
	ErrGap = base.ErrGap
)
