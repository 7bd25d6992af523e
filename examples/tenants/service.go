package main

import (
	"context"
	"errors"
	"log"
	"path/filepath"
	"sync"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
)

const keepBackups = 7 * 24 * time.Hour

type service struct {
	db     *winnow.DB // has a keyspace for each tenant
	usage  *winnow.DB // follows from db, so it needs no sync and no backup
	bucket backup.Bucket
	now    func() time.Time

	workers sync.WaitGroup
	errs    [3]error // of each worker
	stop    context.CancelFunc
	stopped <-chan struct{} // by stop, or by a worker that has failed
}

// start opens the stores in dir, and starts the work that goes on beside requests.
func start(dir string, bucket backup.Bucket, now func() time.Time) (*service, error) {
	memory, err := winnow.NewMemory(128 << 20)
	if err != nil {
		return nil, err
	}
	db, err := winnow.Open(filepath.Join(dir, "data"), &winnow.Options{
		Memory:    memory,
		Now:       now,
		Sync:      true,     // what was acknowledged survives a power loss
		FeedBytes: 64 << 20, // the consumer and the backups go on after a restart
		FileMode:  0o600,
		Filter:    winnow.FilterOptions{Keyed: true}, // strangers choose what is looked up
	})
	if err != nil {
		return nil, err
	}
	usage, err := winnow.Open(filepath.Join(dir, "usage"), &winnow.Options{Memory: memory, Merge: winnow.SumInt64(), FileMode: 0o600})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}

	ctx, stop := context.WithCancel(context.Background())
	s := &service{db: db, usage: usage, bucket: bucket, now: now, stop: stop, stopped: ctx.Done()}
	for i, work := range [len(s.errs)]func(context.Context) error{s.followChanges, s.streamBackups, s.pruneDaily} {
		s.workers.Go(func() {
			defer stop()
			if err := work(ctx); !errors.Is(err, context.Canceled) {
				s.errs[i] = err
			}
		})
	}
	return s, nil
}

// close ends the workers first, so that the stream can upload the last writes.
func (s *service) close() error {
	s.stop()
	s.workers.Wait()
	return errors.Join(errors.Join(s.errs[:]...), s.usage.Close(), s.db.Close())
}

func restore(ctx context.Context, dir string, from backup.Bucket) error {
	return backup.Restore(ctx, filepath.Join(dir, "data"), from, nil)
}

func (s *service) streamBackups(ctx context.Context) error {
	return backup.Stream(ctx, s.db, s.bucket, &backup.StreamOptions{Report: func(status backup.StreamStatus) {
		if status.Err != nil {
			log.Printf("the backups are %v behind: %v", status.Lag.Round(time.Second), status.Err)
		}
	}})
}

func (s *service) pruneDaily(ctx context.Context) error {
	for wait := time.Minute; ; wait = 24 * time.Hour { // soon at first, or daily restarts would put it off for ever
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
		if err := s.prune(ctx, keepBackups); err != nil {
			log.Printf("pruning the backups: %v", err)
		}
	}
}

// prune gives up the times that are older than keep. A stream's changes need the backup before them,
// so it is a new backup that lets deleted data leave the bucket in the end.
func (s *service) prune(ctx context.Context, keep time.Duration) error {
	latest, err := backup.Create(ctx, s.db, s.bucket)
	if err != nil {
		return err
	}
	_, err = backup.Prune(ctx, s.bucket, latest.Time.Add(-keep))
	return err
}
