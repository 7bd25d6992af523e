package work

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

// A Worker does one kind of background work. When it is kicked, it works until there is
// nothing to do. After a failure it tries again by itself, later each time, and at once if
// somebody waits for it. It does not retry by itself after ErrCorrupt, which time cannot mend.
type Worker struct {
	group   *Group
	name    string
	threads int
	work    func() (didSome bool, err error)

	mu           sync.Mutex // guards what follows
	started      bool
	goroutines   int
	due          bool // an attempt should start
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

// NewWorker returns a worker that calls work on up to so many goroutines, once it is started.
// The name goes before its errors.
func (g *Group) NewWorker(name string, threads int, work func() (didSome bool, err error)) *Worker {
	return &Worker{group: g, name: name, threads: threads, work: work}
}

// Start lets the worker run, and acts on the kicks that it has had.
func (w *Worker) Start() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started = !w.group.stepped
	w.spawn()
}

// Stop releases the worker's timer, after its group has ended.
func (w *Worker) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.alarm != nil {
		w.alarm.Stop()
	}
}

// Kick makes the worker look for work.
func (w *Worker) Kick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.due = true
	w.spawn()
}

// spawn needs mu.
func (w *Worker) spawn() {
	if !w.started || !w.due || w.goroutines == w.threads || !w.group.enter() {
		return
	}
	w.goroutines++
	go func() {
		defer w.group.running.Done()
		for w.stayOn() {
			w.Step()
		}
	}()
}

// stayOn reports whether the calling goroutine has more to do, and otherwise gives its place up.
func (w *Worker) stayOn() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.due && w.group.Err() == nil {
		return true
	}
	w.goroutines--
	return false
}

// KickIn makes the worker look for work after d, or sooner.
func (w *Worker) KickIn(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setAlarm(d)
}

// setAlarm needs mu.
func (w *Worker) setAlarm(d time.Duration) {
	at := time.Now().Add(d)
	if w.group.Err() != nil || !w.alarmAt.IsZero() && w.alarmAt.Before(at) {
		return
	}
	w.alarmAt = at
	switch {
	case w.group.stepped: // the test calls Ring
	case w.alarm != nil:
		w.alarm.Reset(d)
	default:
		w.alarm = time.AfterFunc(d, w.Ring)
	}
}

// Ring kicks the worker if its alarm is set.
func (w *Worker) Ring() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.alarmAt.IsZero() {
		w.alarmAt = time.Time{}
		w.due = true
		w.spawn()
	}
}

// Step makes one attempt if one is due, and reports whether it was.
func (w *Worker) Step() bool {
	attempt, due := w.begin()
	if !due {
		return false
	}
	didSome, err := w.work()
	if err != nil && !errors.Is(err, base.ErrClosed) {
		err = fmt.Errorf("%s: %w", w.name, err)
		w.group.failed(err)
	}
	w.record(attempt, didSome, err)
	w.group.Changed.Broadcast()
	return true
}

func (w *Worker) begin() (attempt uint64, due bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.due {
		return 0, false
	}
	w.due = false
	w.running++
	w.attempts++
	return w.attempts, true
}

func (w *Worker) record(attempt uint64, didSome bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running--
	if err != nil {
		w.failed = max(w.failed, attempt)
		w.fail(err)
		return
	}
	w.due = w.due || didSome
	if attempt > w.failingSince && (didSome || w.running == 0) {
		w.failing = false
		w.retry = 0
	}
}

// ReportError makes err the worker's failure, until an attempt succeeds.
func (w *Worker) ReportError(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
}

// fail needs mu.
func (w *Worker) fail(err error) {
	w.lastErr = err
	w.failing = true
	w.failingSince = w.attempts
	if !errors.Is(err, base.ErrCorrupt) {
		w.retry = min(max(2*w.retry, firstRetry), lastRetry)
		w.setAlarm(w.retry)
	}
}

// Failure returns the error that the worker is stuck on, or nil.
func (w *Worker) Failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failing {
		return w.lastErr
	}
	return nil
}

// Await returns when done holds, or with the error of an attempt that began after the call.
// So a caller never waits for work that keeps failing, and never hears of a fault that has cleared.
func (w *Worker) Await(ctx context.Context, done func() bool) error {
	if done() {
		return nil
	}
	w.mu.Lock()
	before := w.attempts
	w.mu.Unlock()
	w.Kick()
	for {
		changed := w.group.Changed.Next()
		if done() {
			return nil
		}
		if err := w.failureAfter(before); err != nil {
			return err
		}
		if w.group.stepped && w.Step() {
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.group.ctx.Done():
			return base.ErrClosed
		}
	}
}

func (w *Worker) failureAfter(attempt uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failed > attempt {
		return w.lastErr
	}
	return nil
}

// Finish returns when the worker has looked for work and has none left.
func (w *Worker) Finish(ctx context.Context) error {
	w.Kick()
	return w.Await(ctx, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return !w.due && w.running == 0 && !w.failing
	})
}
