package proc

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/winnow/winnow/internal/vfs"
)

// ErrResident means that a file would not leave the page cache, as on a tmpfs.
var ErrResident = errors.New("still in memory after eviction: cold rows need a directory on a disk")

// Evict drops the files under dir from the page cache, and confirms that with mincore.
func Evict(dir string) error {
	const tolerated = 0.01
	return eachFile(dir, func(path string, _ fs.FileInfo) error {
		if err := vfs.Evict(path); err != nil {
			return err
		}
		resident, err := vfs.ResidentFraction(path)
		if err == nil && resident > tolerated {
			return fmt.Errorf("%.0f%% of %s is %w", 100*resident, path, ErrResident)
		}
		return err
	})
}
