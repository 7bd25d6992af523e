package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/engine/background"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

const (
	// finalTime bounds the last upload, after the context has ended.
	finalTime       = 5 * time.Second
	refreshInterval = 10 * time.Second
	// The delay after a failure doubles from firstRetry to lastRetry.
	firstRetry = 100 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// StreamOptions configure a [Stream].
type StreamOptions struct {
	// Interval is how often the new writes are uploaded, and so how finely a restore can choose its
	// time. The default is a second.
	Interval time.Duration
	// Report, if set, is called once an interval, also during an outage, on one goroutine.
	Report func(StreamStatus)
}

// StreamStatus says how far behind the bucket is.
type StreamStatus struct {
	// Lag is the time since the store was last seen with no durable write that the bucket now lacks.
	// Until the first backup is there, it is the time since the stream began.
	Lag time.Duration
	// Err is the failure that is being retried, or nil.
	Err error
}

// Stream keeps a bucket up to date with db until ctx ends, so that [Restore] can go to any second of
// that time. It goes on from what the bucket has if the store's history allows, and otherwise makes a
// backup first. It makes another after a gap in the feed, and when the changes outweigh the store.
//
// Writers never wait for it. It retries a failure with a growing delay and then catches up, unless
// time cannot mend the cause: [ErrOtherStore], a closed store, or at the start damage or fs.ErrPermission.
//
// When ctx ends it takes up to five seconds to upload the last writes, and returns nil if it has.
// So end it before closing db. If ctx has already ended, it uploads nothing and returns ctx.Err().
// It needs format 2, and refreshes a read-only store as it goes.
func Stream(ctx context.Context, db *winnow.DB, to Bucket, o *StreamOptions) error {
	store, err := engineOf(db, to)
	if err != nil {
		return err
	}
	o = cmp.Or(o, new(StreamOptions))
	if o.Interval < 0 {
		return fmt.Errorf("winnow: invalid StreamOptions.Interval: %v is negative", o.Interval)
	}
	if err := cmp.Or(ctx.Err(), background.NeedFormat2("a stream of backups", store.Tree.Format())); err != nil {
		return err
	}
	s := &stream{store: store, bucket: to, interval: cmp.Or(o.Interval, time.Second), ending: ctx.Done(), safeAt: time.Now()}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	working, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	helpers.Go(func() { stop(s.supervise(working, o.Report)) })
	if store.ReadOnly() {
		helpers.Go(func() { s.refresh(working) })
	}
	if err = s.run(working); err != nil && working.Err() != nil {
		return errors.Join(context.Cause(working), s.status().Err)
	}
	return err
}

// A stream outlives its sessions, each of which uploads an unbroken stretch of the feed.
type stream struct {
	store    *engine.Engine
	bucket   Bucket
	interval time.Duration
	ending   <-chan struct{} // the caller's context

	history uint64             // that it has written to, or 0
	gapAt   *manifest.Position // the feed does not go on from there

	mu                   sync.Mutex // guards what follows
	safeAt               time.Time
	failure, baseFailure error
	retry                time.Duration
}

// supervise reports until ctx ends, or else returns why the stream has to stop.
func (s *stream) supervise(ctx context.Context, report func(StreamStatus)) error {
	ticks := time.NewTicker(s.interval)
	defer ticks.Stop()
	var deadline <-chan time.Time
	for ending := s.ending; ; {
		select {
		case <-ticks.C:
			if report != nil {
				report(s.status())
			}
		case <-ending:
			ending, deadline = nil, time.After(finalTime)
		case <-deadline:
			return fmt.Errorf("winnow: the stream has ended without the writes of the last %v", s.status().Lag.Round(time.Second))
		case <-s.store.Closed():
			return winnow.ErrClosed
		case <-ctx.Done():
			return nil
		}
	}
}

// refresh lets go of the files that the writer of a read-only store has removed.
func (s *stream) refresh(ctx context.Context) {
	for work.Sleep(ctx, refreshInterval) == nil {
		_ = s.store.Refresh() // the next base reports an error that lasts
	}
}

func (s *stream) status() StreamStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return StreamStatus{time.Since(s.safeAt), cmp.Or(s.failure, s.baseFailure)}
}

func (s *stream) setBaseFailure(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.baseFailure = err
}

// succeeded notes that the bucket works, and has every write from before safeAt.
func (s *stream) succeeded(safeAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure, s.retry = nil, 0; safeAt.After(s.safeAt) {
		s.safeAt = safeAt
	}
}

// pause follows a failure, and returns nil if it is worth another try.
func (s *stream) pause(ctx context.Context, err error) error {
	for _, final := range []error{ErrOtherStore, winnow.ErrCorrupt, winnow.ErrVersion, winnow.ErrClosed, winnow.ErrGap} {
		if errors.Is(err, final) {
			return err
		}
	}
	if ctx.Err() != nil || s.history == 0 && errors.Is(err, fs.ErrPermission) {
		return err
	}
	s.mu.Lock()
	s.failure, s.retry = err, min(max(2*s.retry, firstRetry), lastRetry)
	delay := s.retry
	s.mu.Unlock()
	select {
	case <-s.ending: // little time is left
		return work.Sleep(ctx, min(delay, finalTime/10))
	default:
	}
	select {
	case <-time.After(delay):
	case <-s.ending:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (s *stream) run(ctx context.Context) error {
	for {
		err := s.runSession(ctx)
		if errors.Is(err, errStartAgain) {
			continue
		}
		if err == nil {
			return nil
		}
		if err := s.pause(ctx, err); err != nil {
			return err
		}
	}
}
