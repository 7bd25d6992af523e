package winnow

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/admin"
)

// Checkpoint makes dir a store of its own with what this one holds now, and the same format and
// file mode. It shares the tables and blob files by hard links, and copies them where that fails.
// After an error it leaves nothing behind.
//
// The directory may exist and hold other files, but none of a store: that gives fs.ErrExist.
func (db *DB) Checkpoint(ctx context.Context, dir string) error {
	cfg, err := new(Options).config(dir)
	if err != nil {
		return err
	}
	return db.engine.Checkpoint(ctx, cfg.FS, dir)
}

// Backup writes the store's keyspaces to w, with expiry times and operands, as a checksummed and
// compressed stream for [Restore]. Writes go on meanwhile. That of an encrypted store is
// encrypted under its present key, which [RestoreWith] needs.
func (db *DB) Backup(ctx context.Context, w io.Writer) error { return db.backup(ctx, w) }

// Backup is [DB.Backup] for the snapshot's content.
func (s *Snapshot) Backup(ctx context.Context, w io.Writer) error { return s.backup(ctx, w) }

func (db *reader) backup(ctx context.Context, w io.Writer) error {
	if w == nil {
		return errors.New("winnow: Backup to a nil writer")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return db.engine.Backup(ctx, w, db.snapshot)
}

// Restore makes a store in dir, as [DB.Checkpoint] does, from a backup. A stream that is cut or
// damaged gives [ErrCorrupt], and after any error nothing is left behind. The store has the format
// and the keyspaces of the one that was backed up.
// Its files are no more readable than r, if that is a regular file, nor from
// format 2 on than that store's were.
func Restore(ctx context.Context, dir string, r io.Reader) error {
	return RestoreWith(ctx, dir, r, nil)
}

// RestoreWith is [Restore] under the options that the store is to be opened with. They decide the
// memory that it uses and how the tables are written, and Format may raise the format. Their EncryptionKey
// must be that of the backup, and is that of the new store.
func RestoreWith(ctx context.Context, dir string, r io.Reader, opts *Options) error {
	if r == nil {
		return errors.New("winnow: Restore from a nil reader")
	}
	cfg, err := opts.copyConfig(dir)
	if err != nil {
		return err
	}
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			cfg.FileMode = cmp.Or(cfg.FileMode, 0o644)&info.Mode().Perm() | 0o600
		}
	}
	return engine.Restore(ctx, cfg, r)
}

// copyConfig is config for a store that is built from another.
func (o *Options) copyConfig(dir string) (engine.Config, error) {
	if o != nil && o.InMemory {
		return engine.Config{}, errors.New("winnow: invalid Options.InMemory: the new store would end with the call")
	}
	return o.config(dir)
}

// RepairReport says what [Repair] saved and what it could not.
type RepairReport struct {
	Keys   int64  // in the new store, expired ones included
	Losses []Loss // empty if nothing was lost
}

// Loss is a part of a store that could not be read. A key in its range may be missing from
// the repaired store, have an older value there, or be back although it was deleted. If it had
// operands, some may be missing or, where the manifest is damaged, count twice.
type Loss struct {
	Range Range // the zero Range if it may be any key
	Cause error
	// Keyspace has the range. If that is the default one, the zero Range stands for all keyspaces.
	Keyspace string
}

// Repair salvages the damaged store in src into dst, which it makes as [DB.Checkpoint] does.
// It leaves src as it is, and returns [ErrLocked] if a writer has it open.
//
// Damage in a table costs the keys of the blocks that it touches or, in the table's metadata,
// of the whole table. In a blob file it costs the keys whose values it touches. After damage in a
// log or the manifest, all that can be read is kept, but the report cannot say which keys are affected.
func Repair(ctx context.Context, src, dst string) (RepairReport, error) {
	return RepairWith(ctx, src, dst, nil)
}

// RepairWith is [Repair] under options, as [RestoreWith] is.
func RepairWith(ctx context.Context, src, dst string, opts *Options) (RepairReport, error) {
	from, err := opts.copyConfig(src)
	if err != nil {
		return RepairReport{}, err
	}
	to, err := opts.copyConfig(dst)
	if err != nil {
		return RepairReport{}, err
	}
	return repair(ctx, from, to)
}

func repair(ctx context.Context, from, to engine.Config) (report RepairReport, err error) {
	keys, losses, err := admin.Repair(ctx, from.Place(), to.Place())
	for _, loss := range losses {
		report.Losses = append(report.Losses, Loss{Range(loss.Range), loss.Cause, loss.Keyspace})
	}
	report.Keys = keys
	return report, err
}
