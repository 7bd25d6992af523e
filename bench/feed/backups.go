package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	"github.com/winnow/winnow/bench/internal/program"
	"github.com/winnow/winnow/internal/workload"
)

// An observed bucket calls before ahead of each Put, and after once it has returned.
type observed struct {
	backup.Bucket
	before func(size int64) (after func())
}

func (o observed) Put(ctx context.Context, name string, content *io.SectionReader) error {
	defer o.before(content.Size())()
	return o.Bucket.Put(ctx, name, content)
}

// loss writes the time under one key. Just before an upload ends the bucket is furthest behind, so
// the time in a restore from the moment before shows what the loss of the machine would then cost.
func (t *trial) loss(ctx context.Context) error {
	return t.withStore(nil, func(db *winnow.DB, dir string) error {
		type upload struct{ began, ended time.Time }
		uploads := make(chan upload, 1000)
		bucket := backup.Dir(dir + "/bucket")
		key, value := []byte("time"), make([]byte, 100)
		write := func() error {
			binary.BigEndian.PutUint64(value, uint64(time.Now().UnixNano()))
			return db.Put(key, value)
		}
		if err := write(); err != nil {
			return err
		}
		stop := startStream(ctx, db, observed{bucket, func(int64) func() {
			began := time.Now()
			return func() { uploads <- upload{began, time.Now()} }
		}})
		var last time.Time
		for len(uploads) > 0 {
			last = (<-uploads).began
		}
		var err error
		for end := time.Now().Add(time.Duration(t.scaled(8000)) * time.Millisecond); err == nil && time.Now().Before(end); time.Sleep(100 * time.Microsecond) {
			err = write()
		}
		if err := errors.Join(err, stop()); err != nil {
			return err
		}
		var worst time.Duration
		for len(uploads) > 0 {
			next := <-uploads
			newest, err := timeIn(ctx, filepath.Join(dir, fmt.Sprint(len(uploads))), bucket, last, key)
			if err != nil {
				return err
			}
			worst, last = max(worst, next.ended.Sub(newest)), next.began
		}
		t.row("What `Stream` can lose, at worst", worst.Round(time.Millisecond).String(), "1s between segments", worst.Seconds())
		return nil
	})
}

func timeIn(ctx context.Context, dir string, from backup.Bucket, at time.Time, key []byte) (time.Time, error) {
	if err := backup.Restore(ctx, dir, from, &backup.RestoreOptions{At: at}); err != nil {
		return time.Time{}, err
	}
	db, err := winnow.Open(dir, &winnow.Options{ReadOnly: true})
	if err != nil {
		return time.Time{}, err
	}
	defer db.Close()
	value, err := db.Get(key)
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(0, int64(binary.BigEndian.Uint64(value))), nil
}

func (t *trial) backups(ctx context.Context) error {
	return t.withStore(nil, func(db *winnow.DB, dir string) error {
		if err := load(ctx, db, t.scaled(1<<20)); err != nil {
			return err
		}
		var sent atomic.Int64
		bucket := observed{backup.Dir(dir + "/bucket"), func(size int64) func() { return func() { sent.Add(size) } }}
		var sizes [2]float64
		var times [2]time.Duration
		for i := range sizes {
			began := time.Now()
			_, err := backup.Create(ctx, db, bucket)
			sizes[i], times[i] = float64(sent.Swap(0)), time.Since(began).Round(time.Millisecond)
			if err := errors.Join(err, db.Put([]byte("one"), []byte("more"))); err != nil {
				return err
			}
		}
		t.row("The second backup, after one put", fmt.Sprintf("%.1f KiB in %v", sizes[1]/(1<<10), times[1]),
			fmt.Sprintf("%.0f MiB in %v for the first", sizes[0]/(1<<20), times[0]), sizes[1]/sizes[0])

		var rates [2][]float64
		for range rounds {
			for i, fill := range []func(to string) error{
				func(to string) error { return backup.Restore(ctx, to, bucket, nil) },
				func(to string) error { return copyFiles(to, dir+"/bucket") },
			} {
				began := time.Now()
				err := fill(dir + "/copy")
				rates[i] = append(rates[i], sizes[0]/(1<<20)/time.Since(began).Seconds())
				if err := errors.Join(err, os.RemoveAll(dir+"/copy")); err != nil {
					return err
				}
			}
		}
		restore, plain := program.Median(rates[0]), program.Median(rates[1])
		t.row("`Restore`", fmt.Sprintf("%.0f MiB/s", restore), fmt.Sprintf("%.0f MiB/s to copy and sync the bucket's files", plain), restore/plain)
		return nil
	})
}

// load gives db n values of 1 KiB that do not compress.
func load(ctx context.Context, db *winnow.DB, n int) error {
	loader, keys, values := db.NewLoader(), workload.CounterKeys(16), workload.NewValues(1<<10, 1)
	defer loader.Close()
	var key, value []byte
	for i := range uint64(n) {
		key = keys.Append(key[:0], i)
		value = values.Append(value[:0], key)
		if err := loader.Put(key, value); err != nil {
			return err
		}
	}
	return errors.Join(loader.Commit(ctx), db.WaitForCompaction(ctx))
}

// copyFiles lets the kernel copy, as cp does, and syncs only when all files are written.
func copyFiles(to, from string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	return filepath.WalkDir(to, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	})
}
