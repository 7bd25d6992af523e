package model

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// Copy compares a second reader, a checkpoint, a repair or a restored backup with the model.
func (m *machine) Copy(t *rapid.T) {
	ctx, opts := context.Background(), WithKey(Tiny(), m.key)
	dir, fsys := "copy", vfs.FS(vfs.NewMem())
	switch rapid.IntRange(6, 30).Draw(t, "how") {
	case 6, 7, 8, 9, 10, 11, 12:
		m.refresh(t)
		return
	case 20:
		opts.EncryptionKey = rapid.SampledFrom([][]byte{nil, EncryptionKey(-1)}).Draw(t, "key")
		Must(t, CopyWith(ctx, m.db, dir, opts, OnFS(fsys)))
		m.note("Copy under another key", (m.key == nil) != (opts.EncryptionKey == nil))
	case 21, 22, 23, 24, 25:
		m.backUp(t)
		Must(t, RestoreBucketOn(ctx, fsys, dir, opts, BucketOn(m.bucket)))
	case 26:
		stream := BackupOf(t, m.db)
		if m.key != nil {
			m.search.In("a backup", stream)
		}
		Must(t, RestoreOn(ctx, fsys, dir, opts, bytes.NewReader(stream)))
		m.note("backup to a stream", true)
	case 27, 28:
		Must(t, CheckpointOn(ctx, m.db, fsys, dir))
		if m.note("checkpoint", true); rapid.Bool().Draw(t, "repair") {
			dir = "repaired"
			if report, err := RepairWithKey(ctx, fsys, "copy", dir, m.key); err != nil || len(report.Losses) > 0 {
				t.Fatalf("repair of a whole store: %v, %v", report, err)
			}
			m.note("repair", true)
		}
	case 29:
		dir, fsys = filepath.Join(m.scratch(), "checkpoint"), vfs.OS
		defer os.RemoveAll(dir)
		Must(t, m.db.Checkpoint(ctx, dir))
	case 30:
		dir, fsys = m.scratch(), vfs.OS
		defer os.RemoveAll(dir)
		var stream bytes.Buffer
		Must(t, errors.Join(m.db.Backup(ctx, &stream), winnow.RestoreWith(ctx, dir, &stream, opts)))
	default:
		dir, fsys = "store", m.fsys
	}
	db := m.openReader(t, fsys, dir, opts.EncryptionKey)
	m.compareStore(t, db)
	Must(t, db.Close())
}

func (m *machine) openReader(t *rapid.T, fsys vfs.FS, dir string, key []byte) *winnow.DB {
	db, err := TryOpen(dir, &winnow.Options{ReadOnly: true, Now: m.clock.Now, MemoryBudget: 1 << 20, MemtableSize: 8 << 10, EncryptionKey: key}, OnFS(fsys))
	Must(t, err)
	return db
}

// refresh compares a reader that stays open, through the writer's restarts, upgrade and changes of key.
func (m *machine) refresh(t *rapid.T) {
	if m.follower == nil {
		m.follower = m.openReader(t, m.fsys, "store", m.key)
	} else {
		Must(t, m.follower.Refresh())
		m.note("Refresh", true)
	}
	m.compareStore(t, m.follower)
}

// backUp brings up to date a bucket that lasts for the whole run.
func (m *machine) backUp(t *rapid.T) {
	if m.bucket == nil {
		if m.bucket = faultfs.Inject(vfs.NewMem(), nil); m.key != nil {
			m.search.Watch(m.bucket)
		}
	}
	if m.format == 1 || rapid.IntRange(0, 2).Draw(t, "Create") == 2 {
		Must(t, ErrorOf(backup.Create(context.Background(), m.db, BucketOn(m.bucket))))
		m.note("backup.Create", true)
	} else {
		Must(t, StreamOnce(m.db, BucketOn(m.bucket)))
		m.Write(t)
		Must(t, StreamOnce(m.db, BucketOn(m.bucket)))
		segments, _ := m.bucket.List(filepath.Join("bucket", "segments")) // there may be none
		m.note("backup.Stream", len(segments) > 0)
	}
	if rapid.Bool().Draw(t, "prune") {
		Must(t, ErrorOf(backup.Prune(context.Background(), BucketOn(m.bucket), m.clock.Now())))
	}
}
