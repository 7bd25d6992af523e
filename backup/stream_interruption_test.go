package backup_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func TestAStreamThatDiesAtAnyStepKeepsItsPastAndGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recording atomic.Bool
		fsys, _, images := imagesOf(&recording)
		l, b := newLive(t, 1<<20), backup.DirOn(fsys, "bucket")
		s := startStream(t, l.DB, b)
		moments, counts := []moment{l.second(5)}, []int{0}
		recording.Store(true)
		for i := range 3 {
			if i == 1 {
				l.load(1)
			}
			l.second(5)
			moments, counts = append(moments, l.second(0)), append(counts, len(*images))
		}
		Must(t, s.stop())
		for step := 1; step < len(counts); step++ {
			if counts[step] < counts[step-1]+8 {
				t.Fatalf("too few images: %d", counts)
			}
			for i := counts[step-1]; i < counts[step]; i += Sized(1, 7) {
				b := backup.DirOn((*images)[i], "bucket")
				Must(t, backup.Verify(t.Context(), b))
				wantMoments(t, b, moments[step-1])
				wantOneOf(t, b, moments[step-1], moments[step])
				Must(t, startStream(t, l.DB, b).stop())
				l.wantCurrent(b)
			}
		}
	})
}

func wantOneOf(t *testing.T, b backup.Bucket, before, after moment) {
	t.Helper()
	r := restoreLive(t, b, time.Time{})
	if got := r.moment().content; !sameContent(got, before.content) {
		WantReplica(t, got, after.content)
	}
	Must(t, r.Close())
}

func TestAStreamLosesAtMostASecondWithItsMachine(t *testing.T) {
	for seed := range uint64(6) {
		synctest.Test(t, func(t *testing.T) {
			disk, b := faultfs.NewDisk(faultfs.Options{}), memBucket()
			l := newLive(t, int64(seed%2)<<20)
			l.fsys = disk
			var down atomic.Bool
			s := startStream(t, l.open().DB, unreliable(b, &down))
			moments := []moment{l.second(10), l.second(10)}
			l.commit(10)
			down.Store(true)
			image := disk.PowerLoss(seed)
			WantErr(t, s.stop(), errOutage)
			wantMoments(t, b, moment{content: moments[1].content})

			l.fsys = image
			l.open().commit(15) // with the numbers of the writes that were lost
			Must(t, startStream(t, l.DB, b).stop())
			l.wantCurrent(b)
			wantMoments(t, b, moments...)
		})
	}
}

// A forgetful bucket loses the answer to every other Put.
type forgetful struct {
	backup.Bucket
	puts *atomic.Int64
}

func (f forgetful) Put(ctx context.Context, name string, content *io.SectionReader) error {
	err := f.Bucket.Put(ctx, name, content)
	if f.puts.Add(1)%2 == 1 {
		return errOutage
	}
	return err
}

func TestAStreamTakesItsOwnUploadForNoRival(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, moments := streamed(t, 1, 5)
		s := startStream(t, l.DB, forgetful{b, new(atomic.Int64)})
		moments = append(moments, l.second(5), l.second(5))
		Must(t, s.stop())
		wantMoments(t, b, moments...)
		wantBases(t, b, 1)
	})
}

// rebases returns what makes a base of l, and prunes all before it.
func rebases(l *live) func(backup.Bucket) {
	return func(b backup.Bucket) {
		ctx := l.t.Context()
		if err := errors.Join(ErrorOf(backup.Create(ctx, l.DB, b)), ErrorOf(backup.Prune(ctx, b, time.Now()))); err != nil {
			l.t.Error(err)
		}
	}
}

func TestAStreamSurvivesAPruneAtAnyStep(t *testing.T) {
	for _, feedBytes := range []int64{0, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			l, b := newLive(t, feedBytes), memBucket()
			s := startStream(t, l.DB, b)
			l.second(3)
			l.second(3)
			Must(t, s.stop())
			l.commit(1)
			Must(t, l.Flush())
			atEveryStep(t, b, rebases(l), func(b backup.Bucket) {
				s := startStream(t, l.DB, b)
				pass(time.Second)
				Must(t, l.Put(Key(1), Noise(l.rng.Int(), 9)))
				pass(time.Second)
				Must(t, errors.Join(l.Put(Key(2), Noise(l.rng.Int(), 9)), s.stop()))
				l.wantCurrent(unhooked(b))
			})
		})
	}
}

func TestReadersOfSegmentsSurviveAPruneAtAnyStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, moments := streamed(t, 4, 5)
		atEveryStep(t, b, rebases(l), func(b backup.Bucket) { wantMoments(t, b, moment{content: moments[3].content}) })
		atEveryStep(t, b, rebases(l), func(b backup.Bucket) { Must(t, backup.Verify(t.Context(), b)) })
		atEveryStep(t, b, rebases(l), func(b backup.Bucket) { Must(t, ErrorOf(backup.List(t.Context(), b))) })
		refused := 0
		atEveryStep(t, b, rebases(l), func(b backup.Bucket) {
			if r, err := tryRestoreLive(t, b, moments[2].time); err == nil {
				WantReplica(t, r.moment().content, moments[2].content)
			} else {
				WantErr(t, err, backup.ErrNoBackup)
				refused++
			}
		})
		if refused == 0 {
			t.Error("no restore lost its segments")
		}
	})
}

func TestAPruneOfSegmentsThatDiesAtAnyStepBreaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var recording atomic.Bool
		fsys, _, images := imagesOf(&recording)
		l, b := newLive(t, 0), backup.DirOn(fsys, "bucket")
		s := startStream(t, l.DB, b)
		old := []moment{l.second(3), l.second(3), l.second(3)}
		l.commit(3) // so that a segment has writes from both sides of the base
		pass(time.Millisecond)
		Must(t, ErrorOf(backup.Create(t.Context(), l.DB, b)))
		kept := []moment{l.second(3), l.second(3)}
		Must(t, s.stop())
		recording.Store(true)
		Must(t, ErrorOf(backup.Prune(t.Context(), b, kept[0].time)))
		if left := names(t, b, "segments/"); len(left) != 2 {
			t.Errorf("%q are left", left)
		}
		for _, image := range *images {
			b := backup.DirOn(image, "bucket")
			Must(t, backup.Verify(t.Context(), b))
			wantMoments(t, b, kept...)
			if r, err := tryRestoreLive(t, b, old[1].time); !errors.Is(err, backup.ErrNoBackup) {
				Must(t, err)
				WantReplica(t, r.moment().content, old[1].content)
			}
		}
	})
}
