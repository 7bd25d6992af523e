package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/sstable"
)

// checkedBlobFiles is how many descriptors a check holds for blob files.
const checkedBlobFiles = 8

// A blobCheck verifies the values that tables refer to. Garbage is not read, since damage there costs nothing.
type blobCheck struct {
	store *Store
	blobs manifest.Blobs
	files map[*manifest.BlobFile]*checkedBlobFile
}

type checkedBlobFile struct {
	file     *cache.File
	key      *blob.Key
	verified int64 // bytes of values
	err      error // the first
}

// newBlobCheck opens the files afresh, unless the open descriptors may be all that is left of them.
func (s *Store) newBlobCheck(blobs manifest.Blobs) *blobCheck {
	c := &blobCheck{store: s, blobs: blobs, files: map[*manifest.BlobFile]*checkedBlobFile{}}
	fresh := cache.NewFiles(s.Tree.Dir, checkedBlobFiles)
	for _, u := range blobs {
		f := &checkedBlobFile{file: fresh.File(u.Path(), u.Size), key: blob.NewKey(s.Tree.Keys().Blobs())}
		if s.ReadOnly {
			f.file = u.File()
		}
		c.files[u.BlobFile] = f
	}
	return c
}

// table verifies the values of t, which r reads. It returns only what is wrong with the table.
func (c *blobCheck) table(ctx context.Context, t *manifest.Table, r *sstable.Reader) error {
	if len(t.Blobs) == 0 {
		return nil
	}
	var uses manifest.Blobs
	var it sstable.Iterator
	it.Init(r, base.MaxSeq)
	for e := it.SeekGE(nil); e != nil && ctx.Err() == nil; e = it.Next() {
		if e.Kind != base.KindBlob {
			continue
		}
		file, ref, err := t.Blobs.Resolve(e.Value)
		if err != nil || !file.Bounds.Contains(e.Key) {
			return base.Corrupt(t.Path(), 0, "it refers to a value that is in none of its blob files")
		}
		uses.Add(file, ref.Stored)
		if f := c.files[file]; f.err == nil {
			f.verified += ref.Stored
			if err := blob.NewReader(f.file, f.key).Verify(ref); err != nil {
				f.err = fmt.Errorf("%w (key %.100q)", err, e.Key)
			}
		}
	}
	if err := errors.Join(it.Err(), context.Cause(ctx)); err != nil || slices.Equal(uses, t.Blobs) {
		return err
	}
	return base.Corrupt(t.Path(), 0, "its references do not add up to its list of blob files")
}

// finish returns the first damage in each file, and clears the mark of those that are whole.
func (c *blobCheck) finish() error {
	var errs []error
	for _, u := range c.blobs {
		f := c.files[u.BlobFile]
		if f.err == nil {
			f.err = blob.CheckHeader(f.file, f.key.Secret())
		}
		if f.err == nil {
			f.err = c.store.checkSize(f.file)
		}
		if f.err == nil && f.verified == u.Bytes {
			u.MarkDamaged(nil)
		}
		errs = append(errs, f.err)
	}
	return errors.Join(errs...)
}

func (c *blobCheck) close() {
	for _, f := range c.files {
		if !c.store.ReadOnly {
			f.file.Close()
		}
	}
}
