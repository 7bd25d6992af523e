package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/admin"
	"github.com/winnow/winnow/internal/vfs"
)

// RestoreOptions say what to restore.
type RestoreOptions struct {
	// At asks for the last state that the bucket has from that time or before. Zero means the latest.
	At time.Time
	// EncryptionKey is the key that an encrypted store had at the last backup up to that time, and becomes
	// that of the new store. Any other gives [winnow.ErrKey].
	EncryptionKey []byte `json:"-"`
}

// Restore makes a store in dir from a bucket. With nil options it has the latest state there.
// The store has the format, and at most the file mode, of the one that was backed up.
//
// The directory may exist and hold other files, but none of a store: that gives fs.ErrExist.
// Whatever the bucket holds, Restore writes only inside dir, and after an error leaves nothing behind.
func Restore(ctx context.Context, dir string, from Bucket, o *RestoreOptions) error {
	if dir == "" {
		return errors.New("winnow: the directory's name is empty")
	}
	if err := checkBucket(from); err != nil {
		return err
	}
	o = cmp.Or(o, new(RestoreOptions))
	to := engine.DefaultConfig(vfs.OS, dir)
	var err error
	if to.Key, err = crypt.NewKey(o.EncryptionKey); err != nil {
		return err
	}
	return restore(ctx, to, from, o.At)
}

func restore(ctx context.Context, to engine.Config, from Bucket, at time.Time) error {
	for attempt := 1; ; attempt++ {
		r, err := recordAt(ctx, from, at)
		if err != nil {
			return err
		}
		if err = restoreFrom(ctx, to, from, r, at); !errors.Is(err, winnow.ErrCorrupt) || attempt == maxAttempts {
			return err
		}
		// What looks missing may have been pruned, or may follow a base that has been made since.
		if now, nowErr := recordAt(ctx, from, at); errors.Is(nowErr, ErrNoBackup) {
			return nowErr
		} else if nowErr != nil || now.Number == r.Number {
			return err
		}
	}
}

// recordAt returns the base from which the state at some time is restored, or the latest if that is zero.
func recordAt(ctx context.Context, from Bucket, at time.Time) (*record, error) {
	suits := func(r *record) bool { return at.IsZero() || !r.Time.After(at) }
	records, err := recordsBackTo(ctx, from, suits)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 {
		return nil, emptyBucket(from)
	}
	r := records[len(records)-1]
	if !suits(r) {
		return nil, fmt.Errorf("%w from %s or before: the oldest is from %s", ErrNoBackup, spell(at), spell(r.Time))
	}
	return r, nil
}

func spell(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func emptyBucket(b Bucket) error {
	if name, ok := b.(fmt.Stringer); ok {
		return fmt.Errorf("%w in %s", ErrNoBackup, name)
	}
	return fmt.Errorf("%w in the bucket", ErrNoBackup)
}

func restoreFrom(ctx context.Context, to engine.Config, from Bucket, r *record, at time.Time) error {
	im, err := r.newImport(to.Key)
	if err != nil {
		return err
	}
	chains, err := listChains(ctx, from)
	if err != nil {
		return err
	}
	if isPruned(ctx, from, r.Number) { // and so the listing may lack some of its segments
		return damaged(baseName(r.Number), "it is missing")
	}
	if r.Mode != 0 {
		to.FileMode = r.Mode&0o644 | 0o600
	}
	return im.Build(ctx, to.Place(), func() error {
		err := forEach(ctx, len(r.Files), func(ctx context.Context, i int) error {
			return im.WriteFile(r.Files[i].Name, func(w io.Writer) error { return download(ctx, from, r.Files[i], w) })
		})
		if err != nil || r.Store == 0 {
			return err
		}
		return im.AddChanges(ctx, func(c *admin.Changes) error { return chains[r.History].replay(ctx, from, r, at, im.Keys(), c) })
	})
}
