package backup_test

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestAStreamRestoresToRandomTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLive(t, 1<<20), memBucket()
		s := startStream(t, l.DB, b)
		var moments []moment
		for i := range 60 {
			moments = append(moments, l.second(l.rng.IntN(20)))
			switch i % 15 {
			case 4:
				Must(t, ErrorOf(backup.Create(t.Context(), l.DB, b)))
			case 9:
				l.load(i)
				pass(time.Second)
				moments = append(moments, l.moment())
			case 14:
				Must(t, errors.Join(s.stop(), l.Close()))
				l.open().commit(30)
				s = startStream(t, l.DB, b)
			}
			if i%15 == 9 { // the stream has started again, a tenth of a second out of step
				pass(time.Second / 10)
			}
		}
		Must(t, s.stop())
		l.wantCurrent(b)
		wantBases(t, b, 1, 1, 1, 1, 1, 1, 1, 1, 1)
		for range Sized(100, 20) {
			m := moments[l.rng.IntN(len(moments))]
			wantMoments(t, b, moment{m.time.Add(time.Duration(l.rng.Int64N(int64(300 * time.Millisecond)))), m.content})
		}
	})
}

func TestAStreamAgreesWithAModelAcrossRestarts(t *testing.T) {
	for feedBytes, histories := range map[int64][]uint64{0: {1, 1, 1}, 1 << 20: {1}} {
		synctest.Test(t, func(t *testing.T) {
			s, b := newSource(t, func(o *winnow.Options) { o.FeedBytes = feedBytes }), memBucket()
			var points []point
			for range 3 {
				stream := startStream(t, s.DB, b)
				for range 3 {
					s.write(50)
					pass(2 * time.Second)
					points = append(points, s.point())
				}
				s.write(5) // only the last upload has these
				Must(t, stream.stop())
				wantLatest(t, b, s.model)
				s.write(5)
				Must(t, s.Close())
				s.open()
			}
			wantPoints(t, b, points...)
			wantBases(t, b, histories...)
		})
	}
}

func TestAnIdleStreamUploadsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, moments := streamed(t, 2, 5)
		var requests atomic.Int64
		s := startStream(t, l.DB, hooked{b, func(string, string) error { requests.Add(1); return nil }})
		before := requests.Load()
		pass(time.Hour)
		if status := s.status.Load(); requests.Load() != before || status.Lag > time.Second || status.Err != nil {
			t.Errorf("%d requests, and %+v", requests.Load()-before, status)
		}
		if info := wantBases(t, b, 1)[0]; !info.Until.Equal(moments[1].time.Add(-time.Second / 2)) {
			t.Errorf("got %+v", info)
		}
	})
}

func TestAnOutageHoldsUpNoWriterAndCostsNoRestorePoint(t *testing.T) {
	for name, outage := range map[string]func(over <-chan struct{}) error{
		"failing": func(<-chan struct{}) error { return errOutage },
		"hanging": func(over <-chan struct{}) error { <-over; return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var down atomic.Bool
				var attempts atomic.Int64
				l, b, over := newLive(t, 0), memBucket(), make(chan struct{})
				s := startStream(t, l.DB, hooked{b, func(string, string) error {
					if !down.Load() {
						return nil
					}
					attempts.Add(1)
					return outage(over)
				}})
				moments := []moment{l.second(10)}
				down.Store(true)
				for range 30 { // a writer that waited for the bucket would never get through this
					moments = append(moments, l.second(10))
				}
				status := s.status.Load()
				if status.Lag < 29*time.Second || errors.Is(status.Err, errOutage) != (name == "failing") || attempts.Load() > 12 {
					t.Errorf("%+v after %d attempts", status, attempts.Load())
				}
				wantMoments(t, b, moment{content: moments[0].content})

				down.Store(false)
				close(over)
				pass(12 * time.Second)
				if status := s.status.Load(); status.Lag > time.Second || status.Err != nil {
					t.Errorf("afterwards: %+v", status)
				}
				wantMoments(t, b, moments...)
				wantBases(t, b, 1)
			})
		})
	}
}

func TestAStreamWaitsOutAnOutageAtItsStartButNotAtItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		down.Store(true)
		l, b := newLive(t, 0), memBucket()
		s := startStream(t, l.DB, unreliable(b, &down))
		l.second(20)
		WantErr(t, s.status.Load().Err, errOutage)
		down.Store(false)
		pass(5 * time.Second)
		l.wantCurrent(b)

		down.Store(true)
		l.commit(1)
		began := time.Now()
		if err := s.stop(); !errors.Is(err, errOutage) || !strings.Contains(err.Error(), "without the writes") || time.Since(began) != 5*time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestAStreamMakesABaseWhenItsSegmentsOutweighTheStore(t *testing.T) {
	defer backup.SetLeastOutweighed(100 << 10)()
	synctest.Test(t, func(t *testing.T) {
		l, b := newLive(t, 0), memBucket()
		startStream(t, l.DB, b)
		var moments []moment
		for range 12 {
			moments = append(moments, l.second(5))
		}
		infos := wantBases(t, b, 1, 1)
		wantMoments(t, b, moments...)
		before := len(names(t, b, "segments/"))
		Must(t, ErrorOf(backup.Prune(t.Context(), b, infos[1].Time)))
		if after := len(names(t, b, "segments/")); after > before-5 {
			t.Errorf("%d of %d segments are left", after, before)
		}
		wantMoments(t, b, moments[7:]...)
	})
}

func TestAStreamCarriesCommitsLargerThanItsSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLive(t, 0), memBucket()
		s := startStream(t, l.DB, b)
		for i, size := range []int{600 << 10, 600 << 10, 9 << 20, 1} {
			Must(t, l.Put(Key(i), Noise(i, size)))
		}
		Must(t, s.stop())
		l.wantCurrent(b)
		if wantBases(t, b, 1); len(names(t, b, "segments/")) != 2 {
			t.Errorf("the segments are %q", names(t, b, "segments/"))
		}
	})
}

func TestARestoredKeyExpiresAtItsOwnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLive(t, 0), memBucket()
		s := startStream(t, l.DB, b)
		Must(t, errors.Join(l.Put(Key(1), []byte("old")), l.Put(Key(1), []byte("brief"), winnow.WithTTL(time.Minute)), s.stop()))
		WantValue(t, restoreLive(t, b, time.Time{}), Key(1), "brief")
		pass(time.Minute)
		WantErr(t, ErrorOf(restoreLive(t, b, time.Time{}).Get(Key(1))), winnow.ErrNotFound)
	})
}

func TestAStreamCarriesKeyspacesWithTheirOperators(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var now atomic.Int64 // each reading is another time, so each frame has its own
		l, b := newLive(t, 8<<20), memBucket()
		Must(t, l.Close())
		l.opts.Now = func() time.Time { return Epoch.Add(time.Duration(now.Add(1))) }
		s := startStream(t, l.open().DB, b)
		k := KeyspaceOf(t, l.DB, "text", winnow.Concat())
		KeyspaceOf(t, l.DB, "empty", nil)
		Must(t, errors.Join(k.Merge(Key(1), []byte("a")), s.stop()))

		// The next stream never sees the keyspace, and learns only its name.
		Must(t, errors.Join(k.Merge(Key(1), []byte("b")), k.Put(Key(2), Noise(1, 1<<20)), l.DropKeyspace("text")))
		pass(time.Second)
		Must(t, startStream(t, l.DB, b).stop())
		for _, c := range []struct {
			at   time.Time
			want []string
		}{{time.Time{}, []string{"empty"}}, {wantBases(t, b, 1)[0].Until.Add(-1), []string{"empty", "text"}}} {
			r := restoreLive(t, b, c.at)
			got, err := r.Keyspaces()
			if Must(t, err); !slices.Equal(got, c.want) {
				t.Fatalf("got %q, want %q", got, c.want)
			}
			if len(got) == 2 {
				k := KeyspaceOf(t, r.DB, "text", nil)
				Must(t, k.Merge(Key(1), []byte("c")))
				WantValue(t, k, Key(1), "abc")
			}
		}
	})
}

func TestAReadOnlyStoreIsStreamedBesideItsWriter(t *testing.T) {
	for _, feedBytes := range []int64{0, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			l, b, opts := newLive(t, feedBytes), memBucket(), Tiny()
			l.commit(10)
			opts.ReadOnly = true
			s := startStream(t, OpenStore(t, "store", opts, OnFS(l.fsys)), b)
			var moments []moment
			for i := range 6 {
				if l.commit(40); i%2 == 0 {
					Must(t, l.Close())
					l.open()
				}
				pass(3 * time.Second)
				moments = append(moments, l.moment())
			}
			Must(t, s.stop())
			l.wantCurrent(b)
			if wantMoments(t, b, moments...); feedBytes > 0 {
				wantBases(t, b, 1)
			}
		})
	}
}

func TestAStreamOutlastsManyWritersDuringAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down atomic.Bool
		l, b, opts := newLive(t, 0), memBucket(), Tiny()
		l.commit(10)
		opts.ReadOnly = true
		s := startStream(t, OpenStore(t, "store", opts, OnFS(l.fsys)), unreliable(b, &down))
		down.Store(true)
		for range 70 { // the store forgets the writer of the bucket's last position
			Must(t, l.Close())
			l.open().commit(1)
		}
		pass(3 * time.Second)
		down.Store(false)
		pass(15 * time.Second)
		Must(t, s.stop())
		l.wantCurrent(b)
	})
}

func TestAStreamStartsAfreshInAnEmptiedBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLive(t, 0), memBucket()
		startStream(t, l.DB, b)
		l.second(10)
		for _, name := range names(t, b, everything...) {
			Must(t, b.Delete(t.Context(), name))
		}
		for range 12 {
			l.second(2)
		}
		pass(time.Second)
		l.wantCurrent(b)
	})
}

func TestWhatEndsAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, ctx := newLive(t, 0), t.Context()
		ended, cancel := context.WithCancel(ctx)
		cancel()
		WantErr(t, backup.Stream(ended, l.DB, memBucket(), nil), context.Canceled)
		WantErr(t, backup.Stream(ctx, MemStore(t, &winnow.Options{Format: 1}), memBucket(), nil), errors.ErrUnsupported)
		WantErr(t, backup.Stream(ctx, l.DB, hooked{memBucket(), func(string, string) error { return fs.ErrPermission }}, nil), fs.ErrPermission)
		if err := backup.Stream(ctx, l.DB, memBucket(), &backup.StreamOptions{Interval: -1}); err == nil || !strings.Contains(err.Error(), "Interval") {
			t.Errorf("got %v", err)
		}
		s := startStream(t, l.DB, memBucket())
		Must(t, l.Close())
		WantErr(t, s.wait(), winnow.ErrClosed)
	})
}
