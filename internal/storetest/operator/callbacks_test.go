package operator

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestExpiryFollowsAClockThatWasBrieflyADayAhead(t *testing.T) {
	var clock FakeClock
	var log bytes.Buffer
	db := MemStore(t, &winnow.Options{Now: clock.Now, Logger: slog.New(slog.NewTextHandler(&log, nil))}, Stepped)
	clock.Advance(24 * time.Hour)
	Must(t, errors.Join(db.Put(Key(0), []byte("meanwhile"), winnow.WithTTL(time.Second)), db.Flush()))
	snapshot := db.NewSnapshot()
	defer snapshot.Close()
	clock.Advance(-24 * time.Hour)

	Must(t, db.Put(Key(1), []byte("lease"), winnow.WithTTL(time.Minute)))
	Must(t, db.Put(Key(2), []byte("hour"), winnow.WithExpiry(clock.Now().Add(time.Hour))))
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	WantValue(t, db, Key(1), "lease")
	WantValue(t, db, Key(2), "hour")
	clock.Advance(time.Minute)
	WantValue(t, db, Key(1), "")
	WantValue(t, db, Key(2), "hour")
	clock.Advance(time.Hour)
	WantValue(t, db, Key(2), "")
	WantValue(t, snapshot, Key(0), "meanwhile")
	if n := strings.Count(log.String(), "clock stepped far back"); n != 1 {
		t.Errorf("the log tells of the step %d times: %s", n, &log)
	}
}

func recovering(call func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	call()
	return false
}

// Each call is made again and again, with a panic at its first use of the clock, its second, and so on.
func TestPanicInTheClockLeavesNothingHeld(t *testing.T) {
	ctx, ttl := t.Context(), winnow.WithTTL(time.Hour)
	rewrite := func(txn *winnow.Txn) error { return errors.Join(ErrorOf(txn.Get(Key(1))), txn.Put(Key(1), nil, ttl)) }
	for name, call := range map[string]func(*winnow.DB) error{
		"Put":            func(db *winnow.DB) error { return db.Put(Key(1), nil, winnow.KeepTTL()) },
		"CompareAndSwap": func(db *winnow.DB) error { return ErrorOf(db.CompareAndSwap(Key(1), nil, nil, ttl)) },
		"Update":         func(db *winnow.DB) error { return db.Update(ctx, rewrite) },
		"Get":            func(db *winnow.DB) error { return ErrorOf(db.Get(Key(1))) },
		"GetMany":        func(db *winnow.DB) error { return ErrorOf(db.GetMany([][]byte{Key(1)})) },
		"Scan":           func(db *winnow.DB) error { return ErrorOf(ScanAll(db.Scan(winnow.Range{}))) },
		"Backup":         func(db *winnow.DB) error { return db.Backup(ctx, io.Discard) },
		"NewSnapshot":    func(db *winnow.DB) error { return db.NewSnapshot().Close() },
		"Compact":        func(db *winnow.DB) error { return db.Compact(ctx, winnow.Range{}) },
	} {
		var fuse atomic.Int64
		opts := Tiny()
		opts.Now = func() time.Time {
			if fuse.Add(-1) == 0 {
				panic("the clock")
			}
			return Epoch
		}
		db := MemStore(t, opts, Stepped)
		for use := int64(1); fuse.Load() <= 0; use++ {
			Must(t, db.Put(Key(1), nil, ttl))
			fuse.Store(use)
			recovering(func() { Must(t, call(db)) })
			if use == 1 && fuse.Load() > 0 {
				t.Errorf("%s does not use the clock", name)
			}
		}
		fuse.Store(0)
		Must(t, errors.Join(db.Update(ctx, rewrite), db.DeleteRange(winnow.Range{}), db.Compact(ctx, winnow.Range{})))
		if s := db.Stats(); s.OpenSnapshots+s.OpenIterators > 0 || len(db.Tables()) > 0 {
			t.Errorf("%s has left %d snapshots, %d iterators and %d tables", name, s.OpenSnapshots, s.OpenIterators, len(db.Tables()))
		}
		Must(t, db.Close())
	}
}

type panickingHandler struct {
	slog.Handler
	calls *atomic.Int64
}

func (h panickingHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h panickingHandler) Handle(context.Context, slog.Record) error {
	h.calls.Add(1)
	panic("the logger")
}

func TestPanicInTheLoggerStopsNoWork(t *testing.T) {
	var calls atomic.Int64
	opts := Tiny()
	opts.Logger = slog.New(panickingHandler{slog.DiscardHandler, &calls})
	db := MemStore(t, opts)
	PutRange(t, db, 0, 1000, 1, []byte("value"))
	Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), db.Health()))
	if calls.Load() == 0 {
		t.Error("nothing was logged")
	}
}
