package backup_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// The tests of streams run in bubbles, where time passes only while every goroutine waits.

// pass lets time go by, and all work of that moment finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// A live store goes by the bubble's clock, and gets commits of every kind in several keyspaces.
type live struct {
	*winnow.DB
	t    *testing.T
	fsys vfs.FS
	opts *winnow.Options
	rng  *rand.Rand
}

func newLive(t *testing.T, feedBytes int64) *live {
	l := &live{t: t, fsys: vfs.NewMem(), opts: Tiny(), rng: rand.New(rand.NewPCG(1, 2))}
	l.opts.FeedBytes = feedBytes
	return l.open()
}

func (l *live) open() *live {
	l.DB = OpenStore(l.t, "store", l.opts, OnFS(l.fsys), MinBlobSize(200))
	return l
}

func (l *live) commit(n int) {
	l.t.Helper()
	for range n {
		Must(l.t, RandomCommit(l.DB, l.rng))
	}
}

// A moment is what a store held at some time.
type moment struct {
	time    time.Time
	content Replica
}

func (l *live) moment() moment {
	content, _ := ReplicaOf(l.t, l.DB)
	return moment{time.Now(), content}
}

// second makes n commits, and lets a second pass.
func (l *live) second(n int) moment {
	l.t.Helper()
	l.commit(n)
	pass(time.Second)
	return l.moment()
}

func (l *live) load(key int) {
	loader := l.NewLoader()
	defer loader.Close()
	Must(l.t, errors.Join(loader.Put(Key(key), []byte("loaded")), loader.Commit(l.t.Context())))
}

func tryRestoreLive(t *testing.T, b backup.Bucket, at time.Time) (*live, error) {
	t.Helper()
	l := &live{t: t, fsys: vfs.NewMem(), opts: Tiny(), rng: rand.New(rand.NewPCG(3, 4))}
	if err := backup.RestoreOn(t.Context(), l.fsys, "store", b, at); err != nil {
		if left, _ := l.fsys.List("."); len(left) > 0 {
			t.Fatalf("%q is left after %v", left, err)
		}
		return nil, err
	}
	Must(t, l.open().Check(t.Context()))
	return l, nil
}

func restoreLive(t *testing.T, b backup.Bucket, at time.Time) *live {
	t.Helper()
	l, err := tryRestoreLive(t, b, at)
	Must(t, err)
	return l
}

func wantMoments(t *testing.T, b backup.Bucket, moments ...moment) {
	t.Helper()
	for _, m := range moments {
		l := restoreLive(t, b, m.time)
		WantReplica(t, l.moment().content, m.content)
		Must(t, l.Close())
	}
}

// wantCurrent checks that the bucket is sound, and has all that the store holds.
func (l *live) wantCurrent(b backup.Bucket) {
	l.t.Helper()
	Must(l.t, backup.Verify(l.t.Context(), b))
	wantMoments(l.t, b, moment{content: l.moment().content})
}

func wantBases(t *testing.T, b backup.Bucket, histories ...uint64) []backup.Info {
	t.Helper()
	infos, err := backup.List(t.Context(), b)
	Must(t, err)
	for i, info := range infos {
		if len(infos) != len(histories) || info.History != histories[i] {
			t.Fatalf("got %+v, want backups of the histories %d", infos, histories)
		}
	}
	return infos
}

// A running stream has had its chance to make its first base.
type running struct {
	status atomic.Pointer[backup.StreamStatus]
	wait   func() error // for it to end by itself
	cancel func()
}

func startStream(t *testing.T, db *winnow.DB, b backup.Bucket) *running {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	r := &running{cancel: cancel, wait: sync.OnceValue(func() error { return <-done })}
	go func() {
		done <- backup.Stream(ctx, db, b, &backup.StreamOptions{Report: func(s backup.StreamStatus) { r.status.Store(&s) }})
	}()
	t.Cleanup(func() { _ = r.stop() })
	pass(time.Second / 2) // so that a test's steps fall between the stream's
	return r
}

func (r *running) stop() error {
	r.cancel()
	return r.wait()
}

// unreliable fails every operation on b while down is set.
func unreliable(b backup.Bucket, down *atomic.Bool) backup.Bucket {
	return hooked{b, func(string, string) error {
		if down.Load() {
			return errOutage
		}
		return nil
	}}
}

// streamed returns a bucket with so many seconds of a store's life, and the moment after each.
func streamed(t *testing.T, seconds, commits int) (l *live, b backup.Bucket, moments []moment) {
	l, b = newLive(t, 0), memBucket()
	l.commit(commits)
	s := startStream(t, l.DB, b)
	for range seconds {
		moments = append(moments, l.second(commits))
	}
	Must(t, s.stop())
	return l, b, moments
}

func sameContent(a, b Replica) bool {
	for _, names := range []Replica{a, b} {
		for name := range names {
			if !slices.EqualFunc(a[name].Scan(winnow.Range{}, Epoch), b[name].Scan(winnow.Range{}, Epoch), SameEntry) {
				return false
			}
		}
	}
	return true
}
