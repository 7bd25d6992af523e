// Package backup keeps copies of a store in a directory or an object store. Backups are incremental
// or continuous, can be verified and pruned where they are, and are restored to any time.
//
// A backup is whole or invisible, wherever its maker dies. No call takes a lock or relies on two
// clocks agreeing, so any of them may run beside any other, on any machine.
//
// Damage in a bucket is reported as [winnow.ErrCorrupt]. Package s3, below this one, has the
// Bucket for S3.
package backup

import (
	"context"
	"errors"
	"io"
	"iter"
)

// A Bucket holds objects that never change, under names such as "bases/0000000001". It is used
// from several goroutines at once. What a Put or Delete has done, every later call must see.
type Bucket interface {
	// Put makes a durable object of content. It appears whole or not at all. If the name is taken,
	// the object stays as it is, and the error wraps fs.ErrExist.
	Put(ctx context.Context, name string, content *io.SectionReader) error
	// Get opens an object. If there is none, the error wraps fs.ErrNotExist.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List yields the objects whose names begin with prefix, which ends in a slash, in any order.
	// A listing that is cut short ends with an error.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Delete removes an object. It is no error if there is none.
	Delete(ctx context.Context, name string) error
}

// Object is an entry of a bucket's listing.
type Object struct {
	Name string
	Size int64
}

var (
	// ErrNoBackup means that the bucket has no backup, or none as old as the time that was asked for.
	ErrNoBackup = errors.New("winnow: no backup")
	// ErrOtherStore means that the bucket takes the backups of another store.
	ErrOtherStore = errors.New("winnow: the bucket belongs to another store (give each store a directory or prefix of its own)")
)
