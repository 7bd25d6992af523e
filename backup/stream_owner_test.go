package backup_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func TestAStreamOfAnotherStoreIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, _ := streamed(t, 2, 5)
		WantErr(t, backup.Stream(t.Context(), newLive(t, 0).DB, b, nil), backup.ErrOtherStore)
		l.wantCurrent(b)
	})
}

func TestOfTwoStoresThatStartTogetherOneIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, b := newLive(t, 0), newLive(t, 0), memBucket()
		first.commit(5)
		second.commit(9)
		slow := startStream(t, second.DB, hooked{b, func(op, name string) error {
			if op == "put" && name == "bases/0000000001" {
				time.Sleep(time.Second)
			}
			return nil
		}})
		startStream(t, first.DB, b)
		WantErr(t, slow.wait(), backup.ErrOtherStore)
		first.second(5)
		first.wantCurrent(b)
	})
}

func TestARestoredStoreTakesOverAndHarmsNoOldHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, b := newLive(t, 0), memBucket()
		original := startStream(t, old.DB, b)
		moments := []moment{old.second(10), old.second(10), old.second(10)}
		pass(time.Second)
		restored := restoreLive(t, b, moments[0].time)
		startStream(t, restored.DB, b)
		for range 12 {
			old.commit(3)
			moments = append(moments, restored.second(3))
		}
		WantErr(t, original.wait(), backup.ErrOtherStore)
		WantErr(t, backup.Stream(t.Context(), old.DB, b, nil), backup.ErrOtherStore)
		wantBases(t, b, 1, 2)
		wantMoments(t, b, moments...)
		restored.wantCurrent(b)
	})
}

func TestTheWritesOfACopiedDirectoryNeverMixWithTheOriginals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, _ := streamed(t, 2, 5)
		twin := l.twin()
		first, second := startStream(t, l.DB, b), startStream(t, twin.DB, b)
		l.second(5)
		twin.second(5)
		WantErr(t, second.wait(), backup.ErrOtherStore)
		l.commit(5)
		Must(t, first.stop())
		l.wantCurrent(b)
	})
}

func TestTwoStreamsOfOneStoreShareABucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLive(t, 1<<20), memBucket()
		first, second := startStream(t, l.DB, b), startStream(t, l.DB, b)
		var moments []moment
		for range 8 {
			l.second(5)
			moments = append(moments, l.second(0))
		}
		Must(t, errors.Join(first.stop(), second.stop()))
		l.wantCurrent(b)
		wantMoments(t, b, moments...)
		wantBases(t, b, 1)
	})
}

func TestACopyThatWakesAfterAPruneIsRefusedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b, _ := streamed(t, 2, 5)
		twin := l.twin()
		startStream(t, l.DB, b)
		sleeper := startStream(t, twin.DB, b)
		for range 12 {
			l.second(1)
		}
		rebases(l)(b) // the name of the twin's next segment is free again
		before := names(t, b, everything...)
		twin.second(100)
		if after := names(t, b, everything...); !slices.Equal(before, after) {
			t.Fatalf("%q became %q", before, after)
		}
		WantErr(t, sleeper.wait(), backup.ErrOtherStore)
		l.wantCurrent(b)
	})
}

// twin copies the store's directory, and opens both.
func (l *live) twin() *live {
	Must(l.t, l.Close())
	twin := *l
	twin.fsys = vfs.NewMem()
	ReadImage(l.t, l.fsys, "store").WriteTo(l.t, twin.fsys, "store")
	l.open()
	return twin.open()
}
