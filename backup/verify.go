package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/winnow/winnow"
)

// Verify reads all that the bucket's backups need, each object once, and writes nothing. Its error
// joins one [winnow.ErrCorrupt] for each object that is damaged or missing.
func Verify(ctx context.Context, from Bucket) error {
	if err := checkBucket(from); err != nil {
		return err
	}
	numbers, err := listBases(ctx, from)
	if err != nil {
		return err
	}
	if len(numbers) == 0 {
		return emptyBucket(from)
	}
	v := verifier{bucket: from, read: map[string]bool{}}
	// From the newest down, so that what is shared is read for the base that a Prune keeps longest.
	for i := len(numbers) - 1; i >= 0; i-- {
		if err := v.base(ctx, numbers[i]); err != nil {
			return errors.Join(append(v.damage, err)...)
		}
	}
	return errors.Join(v.damage...)
}

type verifier struct {
	bucket Bucket
	read   map[string]bool // the objects that have been verified
	damage []error
}

// base notes the damage in a base, and returns any other error.
func (v *verifier) base(ctx context.Context, number uint64) error {
	r, err := readRecord(ctx, v.bucket, number)
	if err == nil {
		_, err = r.newImport()
	}
	switch {
	case errors.Is(err, winnow.ErrCorrupt):
		v.damage = append(v.damage, err)
		return nil
	case errors.Is(err, fs.ErrNotExist): // pruned meanwhile
		return nil
	case err != nil:
		return err
	}
	damage, err := v.files(ctx, r)
	if damage != nil && !isPruned(ctx, v.bucket, number) {
		v.damage = append(v.damage, damage)
	}
	return err
}

func (v *verifier) files(ctx context.Context, r *record) (damage, err error) {
	var unread []file
	for _, f := range r.Files {
		if !v.read[f.object()] {
			v.read[f.object()], unread = true, append(unread, f)
		}
	}
	found := make([]error, len(unread))
	err = forEach(ctx, len(unread), func(ctx context.Context, i int) error {
		err := download(ctx, v.bucket, unread[i], io.Discard)
		if !errors.Is(err, winnow.ErrCorrupt) {
			return err
		}
		found[i] = fmt.Errorf("%w (%s, last needed by backup %d)", err, unread[i].Name, r.Number)
		return nil
	})
	return errors.Join(found...), err
}
