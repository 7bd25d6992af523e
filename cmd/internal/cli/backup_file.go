package cli

import (
	"context"
	"errors"
	"io"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/cmd/internal/pipe"
	"github.com/winnow/winnow/cmd/internal/records"
	"github.com/winnow/winnow/internal/backup"
	"github.com/winnow/winnow/internal/crypt"
)

func (a *app) backUpToFile(ctx context.Context, to destination) error {
	return a.reading(to.store, func(db *winnow.DB) error {
		size, err := a.produce("Backing up", to, func(w io.Writer) error { return db.Backup(ctx, w) })
		if pipe.Closed(err) { // an error here, unlike in other commands: a cut backup is useless
			return errors.New("the backup is incomplete: its reader closed the pipe")
		}
		if err == nil && to.path != standardStream {
			a.report("Backed up %s to %s (%s).", to.store, to.path, byteSize(size))
		}
		return err
	})
}

func (a *app) restoreFromFile(ctx context.Context, dir, path string) error {
	in, err := a.openInput(ctx, path)
	if err != nil {
		return err
	}
	defer in.Close()
	err = a.consume("Restoring", in, func(r io.Reader) error {
		return winnow.RestoreWith(ctx, dir, in.through(r), &winnow.Options{EncryptionKey: a.key})
	})
	if errors.Is(err, winnow.ErrCorrupt) {
		return withHint(err, "Nothing was restored. Use another copy of the backup; for an export, use import.")
	}
	if err == nil {
		a.report("Restored %s from %s.", dir, in.name)
	}
	return err
}

func (a *app) checkBackupFile(ctx context.Context, path string) error {
	in, err := a.openInput(ctx, path)
	if err != nil {
		return err
	}
	defer in.Close()
	key, err := crypt.NewKey(a.key)
	if err != nil {
		return err
	}
	var keys int64
	err = a.consume("Checking", in, func(r io.Reader) (err error) {
		keys, err = backup.Check(ctx, r, key)
		return err
	})
	if errors.Is(err, winnow.ErrCorrupt) {
		return withHint(err, "Use another copy of the backup. For one file of a store, use inspect.")
	}
	if err == nil {
		a.report("No damage in %s (a backup of %s).", in.name, records.Count(keys, "key"))
	}
	return err
}
