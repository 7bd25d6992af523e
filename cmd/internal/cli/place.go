package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/winnow/winnow/backup"
	"github.com/winnow/winnow/backup/s3"
	"github.com/winnow/winnow/internal/manifest"
)

const placeHelp = `A PLACE is a directory, which exists or ends in a slash, or s3://BUCKET/PREFIX.
For S3, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use ~/.aws/credentials
and AWS_PROFILE. Set AWS_ENDPOINT_URL for a server other than Amazon's.`

var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]+://`)

// isRemote also takes in the schemes that are not supported, lest they make a local directory.
func isRemote(path string) bool { return scheme.MatchString(path) }

// isPlace tells a place for many backups from a single file.
func isPlace(path string) bool {
	if isRemote(path) || os.IsPathSeparator(path[len(path)-1]) {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir() && path != standardStream
}

func holdsBackups(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(dir, "bases")) // what cannot be read is somebody else's
	return len(entries) > 0 && strings.HasPrefix(entries[0].Name(), "000")
}

// placeFlags say how to reach a place.
type placeFlags struct{ s3 s3.Options }

func (f *placeFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.s3.MachineRole, "machine-role", false, "get the credentials for S3 from the cloud's metadata service")
}

func (f placeFlags) open(place string) (backup.Bucket, error) {
	if isRemote(place) {
		return s3.Open(place, &f.s3)
	}
	if info, err := os.Stat(filepath.Clean(place)); err == nil && !info.IsDir() {
		return nil, withHint(fmt.Errorf("%s is a file, not a directory of backups", place), "For a backup in one file, use check or restore.")
	}
	if _, err := os.Stat(filepath.Join(place, manifest.FileName)); err == nil {
		return nil, withHint(fmt.Errorf("%s holds a store, not backups", place), "Give backups a directory of their own. Where a command takes both, the store comes first.")
	}
	return backup.Dir(place), nil
}

// atPlace runs work on the bucket at place, and shows how many bytes it has moved.
func (a *app) atPlace(label, place string, f placeFlags, work func(backup.Bucket) error) error {
	b, err := f.open(place)
	if err != nil {
		return err
	}
	return withPlaceHint(a.metering(label, someBytes, func(m *meter) error { return work(meteredBucket{b, place, m}) }))
}

func withPlaceHint(err error) error {
	if errors.Is(err, backup.ErrNoBackup) {
		return withHint(err, "Check the place; 'winnow backups PLACE' lists what it has.")
	}
	return err
}

type meteredBucket struct {
	backup.Bucket
	name  string
	meter *meter
}

func (b meteredBucket) String() string { return b.name }

func (b meteredBucket) Put(ctx context.Context, name string, content *io.SectionReader) error {
	return b.Bucket.Put(ctx, name, io.NewSectionReader(meteredReaderAt{content, b.meter}, 0, content.Size()))
}

func (b meteredBucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	r, err := b.Bucket.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(r, b.meter), r}, nil
}

type meteredReaderAt struct {
	r     io.ReaderAt
	meter *meter
}

func (r meteredReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.r.ReadAt(p, offset)
	r.meter.bytes.Add(int64(n))
	return n, err
}
