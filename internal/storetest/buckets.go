package storetest

import (
	"context"
	"iter"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	"github.com/winnow/winnow/internal/testhook"
	"github.com/winnow/winnow/internal/vfs"
)

var buckets = testhook.Backup.(testhook.Buckets[backup.Bucket])

// BucketOn is backup.Dir for the directory "bucket" of fsys.
func BucketOn(fsys vfs.FS) backup.Bucket { return buckets.Dir(fsys, "bucket") }

// TransferOneAtATime makes the operations of backups and restores repeat exactly. It is for TestMain.
func TransferOneAtATime() { *buckets.Transfers = 1 }

// RestoreBucketOn restores the latest state in a bucket into a directory of fsys, under the given options.
func RestoreBucketOn(ctx context.Context, fsys vfs.FS, dir string, opts *winnow.Options, from backup.Bucket) error {
	cfg, err := private.Config(opts, dir)
	if err != nil {
		return err
	}
	cfg.FS = fsys
	return buckets.Restore(ctx, cfg, from, time.Time{})
}

// StreamOnce runs backup.Stream until the bucket has all that db holds.
func StreamOnce(db *winnow.DB, to backup.Bucket) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	return backup.Stream(ctx, db, lastCall{to, stop}, &backup.StreamOptions{Interval: 20 * time.Millisecond}) // a gap costs a tenth of it
}

// A lastCall is a bucket that asks its stream to finish as soon as that has begun.
type lastCall struct {
	backup.Bucket
	stop func()
}

func (b lastCall) List(ctx context.Context, prefix string) iter.Seq2[backup.Object, error] {
	b.stop()
	return b.Bucket.List(ctx, prefix)
}
