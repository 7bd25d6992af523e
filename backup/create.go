package backup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/bridge"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/admin"
)

// errOvertaken means that another backup took the number of the one that was being made.
var errOvertaken = errors.New("other backups keep finishing first")

// Create backs up what db holds now, while writes go on. It uploads only the files that the latest
// backup lacks, and checks those first, so that damage in the store is an error here and no
// surprise later. After an error, the next call keeps what was uploaded.
//
// A bucket takes the backups of one store, and gives another [ErrOtherStore]. A restored or copied
// store takes the place of its original, with a new history. A read-only store is refreshed first.
func Create(ctx context.Context, db *winnow.DB, to Bucket) (Info, error) {
	store, err := engineOf(db, to)
	if err != nil {
		return Info{}, err
	}
	r, err := create(ctx, store, to)
	if err != nil {
		return Info{}, err
	}
	return r.info(), nil
}

func engineOf(db *winnow.DB, b Bucket) (*engine.Engine, error) {
	if db == nil {
		return nil, errors.New("winnow: backup of a nil store")
	}
	return bridge.Winnow.(bridge.EngineOf[winnow.DB])(db), checkBucket(b)
}

func checkBucket(b Bucket) error {
	if b == nil {
		return errors.New("winnow: the bucket is nil")
	}
	return nil
}

func create(ctx context.Context, store *engine.Engine, to Bucket) (*record, error) {
	for attempt := 1; ; attempt++ {
		u := &upload{store: store, bucket: to}
		if err := u.run(ctx); !u.wasOvertaken(ctx, err) || attempt == maxAttempts {
			return u.record, err
		}
	}
}

// An upload is one attempt at a base.
type upload struct {
	store  *engine.Engine
	bucket Bucket
	record *record
	keys   *crypt.Keyring // as of the export

	present map[string]int64 // the sizes of the bucket's objects
	byStamp map[string]file  // the files of the latest base
	byHash  map[digest]file
}

func (u *upload) run(ctx context.Context) error {
	t, err := readTip(ctx, u.store, u.bucket)
	if err == nil {
		err = t.admit(u.store)
	}
	if err != nil {
		return err
	}
	u.record = t.successor(u.store)
	if err := u.survey(ctx, t.base); err != nil {
		return err
	}
	err = u.store.Export(ctx, func(ctx context.Context, x *admin.Export) error {
		r := u.record
		u.keys = x.Keys
		r.Time, r.Manifest, r.Files = u.store.Now().UTC(), x.Manifest, make([]file, len(x.Files))
		r.Position.Epoch, r.Position.Seq = u.store.Tree.Feed().Position(x.Seq).Epoch, x.Seq
		return forEach(ctx, len(x.Files), func(ctx context.Context, i int) (err error) {
			r.Files[i], err = u.send(ctx, x, x.Files[i])
			return err
		})
	})
	if err != nil {
		return err
	}
	return u.commit(ctx)
}

// wasOvertaken reports whether err is due to another backup. Once that has taken the base's number, a
// Prune may remove an object while it is being put.
func (u *upload) wasOvertaken(ctx context.Context, err error) bool {
	if u.record == nil || !errors.Is(err, fs.ErrNotExist) {
		return errors.Is(err, errOvertaken)
	}
	numbers, err := listBases(ctx, u.bucket)
	return err == nil && len(numbers) > 0 && numbers[len(numbers)-1] >= u.record.Number
}

// survey finds what the bucket has.
func (u *upload) survey(ctx context.Context, latest *record) (err error) {
	if u.present, err = listObjects(ctx, u.bucket); err != nil || latest == nil {
		return err
	}
	u.byStamp, u.byHash = map[string]file{}, map[digest]file{}
	for _, f := range latest.Files {
		if u.present[f.object()] == f.Size {
			u.byStamp[f.Stamp], u.byHash[f.Hash] = f, f
		}
	}
	delete(u.byStamp, "")
	return nil
}

// send sees to it that the bucket has a file's content.
func (u *upload) send(ctx context.Context, x *admin.Export, from admin.ExportedFile) (file, error) {
	f := file{Name: from.Name, Size: from.Content.Size(), Base: u.record.Number, Stamp: x.Stamp(from)}
	if known, ok := u.byStamp[f.Stamp]; ok {
		return known, nil
	}
	sum := sha256.New()
	if err := copyAll(ctx, sum, io.NewSectionReader(from.Content, 0, f.Size), f.Size); err != nil {
		return f, err
	}
	f.Hash = digest(sum.Sum(nil))
	if known, ok := u.byHash[f.Hash]; ok {
		f.Base = known.Base
		return f, nil
	}
	if u.present[f.object()] == f.Size {
		return f, nil
	}
	if err := x.Check(ctx, from); err != nil {
		return f, err
	}
	if err := u.bucket.Put(ctx, f.object(), from.Content); err != nil && !errors.Is(err, fs.ErrExist) {
		return f, fmt.Errorf("writing %s: %w", f.object(), err)
	}
	return f, nil
}

// commit makes the base visible. Its name being free is not enough: during a long upload others may
// have made that base and a later one, and pruned the first.
func (u *upload) commit(ctx context.Context) error {
	data, err := seal(u.record, u.keys)
	if err != nil {
		return err
	}
	if _, err := u.record.newImport(u.keys.Key()); err != nil { // better an error now than at the restore
		return err
	}
	if u.present, err = listObjects(ctx, u.bucket); err != nil {
		return err
	}
	numbers, err := listBases(ctx, u.bucket)
	if err != nil {
		return err
	}
	if len(numbers) > 0 && numbers[len(numbers)-1] >= u.record.Number {
		return errOvertaken
	}
	if err := u.record.checkPresent(u.present); err != nil {
		return err
	}
	if err = claim(ctx, u.bucket, baseName(u.record.Number), data); errors.Is(err, fs.ErrExist) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	return u.confirm(ctx)
}

// confirm withdraws the base if that has happened since commit looked: later bases do not follow from it.
func (u *upload) confirm(ctx context.Context) error {
	numbers, err := listBases(ctx, u.bucket)
	if err != nil || len(numbers) > 0 && numbers[len(numbers)-1] == u.record.Number {
		return err
	}
	next, err := readRecord(ctx, u.bucket, u.record.Number+1)
	if err == nil && next.Parent == u.record.sum || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := u.bucket.Delete(ctx, baseName(u.record.Number)); err != nil {
		return err
	}
	return errOvertaken
}

// checkPresent returns an error unless a listing has every object of r, at its size.
func (r *record) checkPresent(sizes map[string]int64) error {
	for _, f := range r.Files {
		if size, ok := sizes[f.object()]; !ok {
			return damaged(f.object(), "it is missing")
		} else if size != f.Size {
			return damaged(f.object(), "it has %d bytes instead of %d", size, f.Size)
		}
	}
	return nil
}
