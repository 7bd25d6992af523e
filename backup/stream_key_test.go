package backup_test

import (
	"errors"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func TestAStreamThatEndsSoonAfterAChangeOfKeyLeavesABackupUnderTheNewOne(t *testing.T) {
	s, b := newSource(t, func(o *winnow.Options) { o.EncryptionKey, o.FeedBytes = EncryptionKey(1), 1<<20 }), memBucket()
	s.write(10)
	Must(t, errors.Join(StreamOnce(s.DB, b), s.ChangeKey(EncryptionKey(2))))
	s.write(10)
	fsys, opts := vfs.NewMem(), WithKey(s.opts, EncryptionKey(2))
	Must(t, errors.Join(StreamOnce(s.DB, b), RestoreBucketOn(t.Context(), fsys, "store", opts, b)))
	WantWhole(t, OpenStore(t, "store", opts, OnFS(fsys)), s.model)
}
