package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/winnow/winnow/internal/base"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 4 * time.Second
)

// A worker does one kind of background work. It sleeps until it is kicked, and then
// works until there is nothing to do. After a failure it tries again by itself, later
// each time, and at once if somebody waits for it.
type worker struct {
	env     *env
	name    string
	threads int
	work    func() (didSome bool, err error)
	wake    chan struct{}

	mu           sync.Mutex // guards what follows
	due          bool       // an attempt should start
	running      int
	attempts     uint64 // started so far
	failed       uint64 // the number of the last that failed
	lastErr      error
	failing      bool
	failingSince uint64 // only a later attempt can show that the fault has cleared
	retry        time.Duration
	alarm        *time.Timer
	alarmAt      time.Time // zero if the alarm is not set
}

func newWorker(env *env, name string, threads int, work func() (bool, error)) *worker {
	return &worker{env: env, name: name, threads: threads, work: work, wake: make(chan struct{}, 1)}
}

func (w *worker) start() {
	if w.env.Stepped {
		return
	}
	for range w.threads {
		w.env.life.running.Go(func() {
			defer w.stopAlarm()
			for {
				select {
				case <-w.env.life.ctx.Done():
					return
				case <-w.wake:
				}
				for !w.env.life.closed.Load() && w.step() {
				}
			}
		})
	}
}

// kick makes the worker look for work.
func (w *worker) kick() {
	w.mu.Lock()
	w.due = true
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// kickIn makes the worker look for work after d, or sooner.
func (w *worker) kickIn(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setAlarm(d)
}

func (w *worker) setAlarm(d time.Duration) {
	at := time.Now().Add(d)
	if w.env.life.closed.Load() || !w.alarmAt.IsZero() && w.alarmAt.Before(at) {
		return
	}
	switch w.alarmAt = at; {
	case w.env.Stepped: // Tick rings it
	case w.alarm != nil:
		w.alarm.Reset(d)
	default:
		w.alarm = time.AfterFunc(d, w.ring)
	}
}

// ring kicks the worker if its alarm is set.
func (w *worker) ring() {
	w.mu.Lock()
	set := !w.alarmAt.IsZero()
	w.alarmAt = time.Time{}
	w.mu.Unlock()
	if set {
		w.kick()
	}
}

func (w *worker) stopAlarm() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.alarm != nil {
		w.alarm.Stop()
	}
}

// step makes one attempt if one is due, and reports whether it was.
func (w *worker) step() bool {
	w.mu.Lock()
	if !w.due {
		w.mu.Unlock()
		return false
	}
	w.due, w.running, w.attempts = false, w.running+1, w.attempts+1
	attempt := w.attempts
	w.mu.Unlock()

	didSome, err := w.work()
	if err != nil && !errors.Is(err, base.ErrClosed) {
		err = fmt.Errorf("%s: %w", w.name, err)
		w.env.stats.backgroundErrors.Add(1)
		w.env.Logger.Error("background work failed", "error", err)
	}
	w.record(attempt, didSome, err)
	w.env.life.changed.broadcast()
	return true
}

func (w *worker) record(attempt uint64, didSome bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, w.due = w.running-1, w.due || didSome && err == nil
	if err != nil {
		w.failed = max(w.failed, attempt)
		w.fail(err)
	} else if attempt > w.failingSince && (didSome || w.running == 0) {
		w.failing, w.retry = false, 0
	}
}

// blame makes err the worker's failure, until an attempt succeeds.
func (w *worker) blame(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
}

func (w *worker) fail(err error) {
	w.lastErr, w.failing, w.failingSince = err, true, w.attempts
	if !errors.Is(err, base.ErrCorrupt) { // waiting does not mend damage
		w.retry = min(max(2*w.retry, firstRetry), lastRetry)
		w.setAlarm(w.retry)
	}
}

// failure returns the error that the worker is stuck on, or nil.
func (w *worker) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failing {
		return w.lastErr
	}
	return nil
}

// await returns when done holds, or with the error of an attempt that began after the
// call. So a caller never waits for ever, and never hears of a fault that has cleared.
func (w *worker) await(ctx context.Context, done func() bool) error {
	if done() {
		return nil
	}
	w.mu.Lock()
	before := w.attempts
	w.mu.Unlock()
	for w.kick(); ; {
		changed := w.env.life.changed.next()
		if done() {
			return nil
		}
		w.mu.Lock()
		failed, err := w.failed > before, w.lastErr
		w.mu.Unlock()
		if failed {
			return err
		}
		if w.env.Stepped && w.step() {
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// finish returns when the worker has looked for work and has none left.
func (w *worker) finish(ctx context.Context) error {
	w.kick()
	return w.await(ctx, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return !w.due && w.running == 0 && !w.failing
	})
}
