package backup

import (
	"github.com/winnow/winnow/internal/testhook"
	"github.com/winnow/winnow/internal/vfs"
)

// The store's test suites keep buckets, and restore from them, on simulated disks.
func init() {
	testhook.Backup = testhook.Buckets[Bucket]{
		Dir:       func(fsys vfs.FS, path string) Bucket { return &dirBucket{fsys: fsys, root: path} },
		Restore:   restore,
		Transfers: &transfers,
	}
}
