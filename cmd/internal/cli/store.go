package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/records"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// noHistory stands for a FeedBytes of 0. Left at 0, that option keeps the history, for the application's consumers.
const noHistory = -2

// reading runs use on a store that exists, without taking its lock or changing it.
func (a *app) reading(dir string, use func(*winnow.DB) error) error {
	return withStore(dir, a.keyed(winnow.Options{ReadOnly: true, MustExist: true}), use)
}

// withStore runs use on the store and closes it, which makes its writes durable.
func withStore(dir string, opts winnow.Options, use func(*winnow.DB) error) error {
	db, err := openStore(dir, opts)
	if err != nil {
		return err
	}
	err = use(db)
	closed := db.Close()
	if err == nil || closed != nil && errors.Is(err, winnow.ErrNotFound) {
		return closed
	}
	return err
}

func openStore(dir string, opts winnow.Options) (*winnow.DB, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, but a store is a directory, and comes first", dir)
	}
	if !opts.ReadOnly && isReplicated(dir) {
		return nil, refuseReplicated(dir)
	}
	// A mistyped path must not create a store in a directory that holds other files.
	mayCreate := !opts.MustExist
	opts.MustExist = !mayCreate || isOccupied(dir)
	if opts.FeedBytes = cmp.Or(opts.FeedBytes, winnow.KeepFeedBytes); opts.FeedBytes == noHistory {
		opts.FeedBytes = 0
	}
	db, err := winnow.Open(dir, &opts)
	switch {
	case !opts.MustExist || !isAbsence(err):
		return db, err
	case mayCreate:
		return nil, withHint(fmt.Errorf("%s holds other files, and no store", dir), "Name a new or empty directory.")
	}
	return nil, noStore(dir)
}

// isAbsence tells a store that is not there from one that has lost a file.
func isAbsence(err error) bool {
	return errors.Is(err, fs.ErrNotExist) && !errors.Is(err, winnow.ErrCorrupt)
}

func noStore(dir string) error {
	if isRemote(dir) || holdsBackups(dir) {
		return withHint(fmt.Errorf("%s is a place for backups, not a store", dir), "Use backups, verify or restore on it. Where a command takes both, the store comes first.")
	}
	return withHint(fmt.Errorf("there is no store in %s", dir), "Check the path. Only put, import, create and restore make a store.")
}

// isOccupied reports whether dir has more than a fresh volume, a placeholder
// or a failed start leaves in it.
func isOccupied(dir string) bool {
	harmless := []string{"lost+found", manifest.LockName, manifest.TempName, manifest.ReserveName, manifest.EnvelopeName}
	entries, _ := os.ReadDir(dir) // Open reports a directory that cannot be read
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return e.Name()[0] != '.' && !slices.Contains(harmless, e.Name())
	})
}

// walk calls visit for each key in r, until that returns false or an error.
// The record's bytes hold only during the call.
func walk(ctx context.Context, s space, r winnow.Range, visit func(records.Record) (more bool, err error), opts ...winnow.IterOption) error {
	it := s.NewIterator(r, opts...)
	defer it.Close()
	for ok := it.First(); ok && ctx.Err() == nil; ok = it.Next() {
		record := records.Record{Key: it.Key(), Value: it.Value(), Expiry: it.Expiry()}
		if it.Err() != nil {
			break
		}
		if more, err := visit(record); !more || err != nil {
			return err
		}
	}
	return cmp.Or(it.Err(), ctx.Err())
}

// withStoreOrNew is withStore, except that a store which is not there yet
// appears only if use succeeds.
func withStoreOrNew(dir string, opts winnow.Options, use func(*winnow.DB) error) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return withStore(dir, opts, use)
	}
	dir = filepath.Clean(dir)
	if err := vfs.MkdirAll(vfs.OS, filepath.Dir(dir)); err != nil {
		return err
	}
	p, err := newPartial(dir)
	if err != nil {
		return err
	}
	defer p.close()
	if err := withStore(filepath.Join(filepath.Dir(dir), p.temp), opts, use); err != nil {
		return err
	}
	if err = p.publish(false); errors.Is(err, fs.ErrExist) {
		return withHint(fmt.Errorf("%s was made by something else meanwhile, and is left as it is", dir), "Run the command again to add to it.")
	}
	return err
}
