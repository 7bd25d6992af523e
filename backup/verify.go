package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/manifest"
)

// Verify reads all that the bucket's backups need, each object once, and writes nothing. Its error
// joins one [winnow.ErrCorrupt] for each object that is damaged or missing. It needs no key, so in the
// backups of an encrypted store it finds damage, and only [Restore] finds forgery.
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
	v := verifier{bucket: from, latest: numbers[len(numbers)-1], read: map[string]bool{}, bases: map[uint64][]*record{}}
	// From the newest down, so that what is shared is read for the base that a Prune keeps longest.
	for i := len(numbers) - 1; i >= 0; i-- {
		if err := v.base(ctx, numbers[i]); err != nil {
			return errors.Join(append(v.damage, err)...)
		}
	}
	err = v.chains(ctx)
	return errors.Join(append(v.damage, err)...)
}

type verifier struct {
	bucket Bucket
	latest uint64               // base, when it began
	read   map[string]bool      // the objects that have been verified
	bases  map[uint64][]*record // of each history, newest first
	damage []error
}

// base notes the damage in a base, and returns any other error.
func (v *verifier) base(ctx context.Context, number uint64) error {
	r, err := readRecord(ctx, v.bucket, number)
	if err == nil && !r.encrypted() {
		_, err = r.newImport(nil)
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
	v.bases[r.History] = append(v.bases[r.History], r)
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

func (v *verifier) chains(ctx context.Context) error {
	chains, err := listChains(ctx, v.bucket)
	if err != nil {
		return err
	}
	for _, history := range slices.Sorted(maps.Keys(v.bases)) {
		if err := v.chain(ctx, chains[history], v.bases[history]); err != nil {
			return err
		}
	}
	return nil
}

// chain reads the segments that follow any of a history's bases.
func (v *verifier) chain(ctx context.Context, c chain, bases []*record) error {
	oldest := bases[len(bases)-1]
	from, known := oldest.Position, true // after damage it is not known where the last segment ended
	for s, err := range c.from(from.Seq).read(ctx, v.bucket) {
		if err == nil && known {
			err = s.checkFollows(oldest, from)
		}
		for i := 0; err == nil && i < len(bases); i++ {
			err = s.checkLine(bases[i].Position)
		}
		if err == nil && known && s.After > max(from.Seq, bases[0].Position.Seq) && !v.hasNewBase(ctx) {
			err = s.missingBase()
		}
		for i := 0; err == nil && !oldest.encrypted() && i < len(s.Frames); i++ {
			err = s.decode(i, discard{})
		}
		if err != nil && !errors.Is(err, winnow.ErrCorrupt) {
			return err
		}
		// The base that needs the next write most recently is the last to be pruned.
		needs := bases[slices.IndexFunc(bases, func(r *record) bool { return r.Position.Seq <= from.Seq })]
		if err != nil && !isPruned(ctx, v.bucket, needs.Number) {
			v.damage = append(v.damage, err)
		}
		if known = s != nil; known {
			if s.Last.Seq > from.Seq {
				from = s.Last
			}
		} else if next := slices.IndexFunc(c, func(e entry) bool { return e.after > from.Seq }); next >= 0 {
			from.Seq = c[next].after
		}
	}
	return nil
}

func (v *verifier) hasNewBase(ctx context.Context) bool {
	numbers, err := listBases(ctx, v.bucket)
	return err == nil && len(numbers) > 0 && numbers[len(numbers)-1] > v.latest
}

type discard struct{}

func (discard) Announce(*manifest.Keyspace)     {}
func (discard) Apply(batch.Batch, uint64) error { return nil }
