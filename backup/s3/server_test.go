package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

func put(t *testing.T, b *bucket, name string, data []byte) error {
	return b.Put(t.Context(), name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func wantObject(t *testing.T, b *bucket, name string, want []byte) {
	t.Helper()
	r, err := b.Get(t.Context(), name)
	Must(t, err)
	got, err := io.ReadAll(r)
	if Must(t, errors.Join(err, r.Close())); !bytes.Equal(got, want) {
		t.Fatalf("%s has %d bytes that are not the %d that were put", name, len(got), len(want))
	}
}

func list(ctx context.Context, b *bucket, prefix string, each func()) (names []string, err error) {
	for o, err := range b.List(ctx, prefix) {
		if err != nil {
			return names, err
		}
		names = append(names, o.Name)
		each()
	}
	return names, nil
}

func TestS3NeverReplacesAnObject(t *testing.T) {
	b, p := newBucket(t, "")
	for _, conditional := range []bool{true, false} {
		p.set(func(r *http.Request) fault {
			if !conditional && r.Header.Get("If-None-Match") != "" {
				return unsupported
			}
			return none
		})
		for _, size := range []int{0, 100, 6 << 20} {
			WantErr(t, ErrorOf(b.Get(t.Context(), "o/a")), fs.ErrNotExist)
			Must(t, put(t, b, "o/a", Noise(1, size)))
			WantErr(t, put(t, b, "o/a", Noise(2, size)), fs.ErrExist)
			wantObject(t, b, "o/a", Noise(1, size))
			Must(t, errors.Join(b.Delete(t.Context(), "o/a"), b.Delete(t.Context(), "o/a")))
		}
	}
}

func TestS3SendsOnlyTheFailedPartAgain(t *testing.T) {
	b, p := newBucket(t, "")
	data := Noise(1, 11<<20)
	for _, f := range []fault{unavailable, dropRequest, dropAnswer} {
		name := fmt.Sprint("o/", f)
		p.once("partNumber=2", f)
		Must(t, put(t, b, name, data))
		if n := p.count("partNumber="); n != 4 {
			t.Errorf("fault %d: sent %d parts, want three and one again", f, n)
		}
		wantObject(t, b, name, data)
	}
	p.once("POST uploadId=", dropAnswer)
	if err := put(t, b, "o/completed", data); !errors.Is(err, fs.ErrExist) {
		Must(t, err)
	}
	wantObject(t, b, "o/completed", data)
}

func TestS3RefusesAnUploadThatChangedOnTheWay(t *testing.T) {
	b, p := newBucket(t, "")
	p.once("PUT", flipRequest)
	if err := put(t, b, "o/a", Noise(1, 1000)); err == nil {
		wantObject(t, b, "o/a", Noise(1, 1000))
	} else {
		WantErr(t, ErrorOf(b.Get(t.Context(), "o/a")), fs.ErrNotExist)
	}
}

func TestS3ResumesADownload(t *testing.T) {
	b, p := newBucket(t, "")
	data := Noise(1, 1<<20)
	Must(t, put(t, b, "o/a", data))
	for _, f := range []fault{cutAnswer, stallAnswer} {
		p.once("GET", f)
		if wantObject(t, b, "o/a", data); p.count("bytes=524288-") != 1 {
			t.Errorf("fault %d: the requests were %q", f, p.seen)
		}
	}
}

func TestS3ListingsArePagedAndNeverEndEarlyInSilence(t *testing.T) {
	b, p := newBucket(t, "")
	var want []string
	for i := range 10 {
		want = append(want, fmt.Sprint("o/", i))
		Must(t, put(t, b, want[i], nil))
	}
	Must(t, put(t, b, "other/a", nil))
	for _, f := range []fault{none, unavailable, dropAnswer, cutAnswer} {
		p.once("continuation-token", f)
		got, err := list(t.Context(), b, "o/", func() {})
		if Must(t, err); !slices.Equal(got, want) || p.count("list-type") < 4 {
			t.Errorf("fault %d: got %q from %q", f, got, p.seen)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	WantErr(t, ErrorOf(list(ctx, b, "o/", cancel)), context.Canceled)
	if got, err := list(t.Context(), b, "o/", func() { p.set(func(*http.Request) fault { return unavailable }) }); err == nil {
		t.Errorf("got %q and no error during an outage", got)
	}
}

func TestS3NamesAWrongSecretAndAMissingBucket(t *testing.T) {
	b, _ := newBucket(t, "")
	b.name = "not-there"
	if _, err := backup.List(t.Context(), b); err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "bucket does not exist") {
		t.Errorf("got %v", err)
	}
	b, _ = newBucket(t, "wrong")
	WantErr(t, ErrorOf(backup.List(t.Context(), b)), fs.ErrPermission)
}

// flaky strikes a third of all requests.
func flaky(seed uint64) func(*http.Request) fault {
	rng := rand.New(rand.NewPCG(seed, 0))
	faults := []fault{unavailable, dropRequest, dropAnswer, cutAnswer, delay}
	return func(*http.Request) fault {
		if i := rng.IntN(3 * len(faults)); i < len(faults) {
			return faults[i]
		}
		return none
	}
}

func wantRound(t *testing.T, b *bucket, at time.Time, want int) {
	t.Helper()
	dir := t.TempDir()
	Must(t, backup.Restore(t.Context(), dir, b, &backup.RestoreOptions{At: at}))
	if got := WantWholeRounds(t, OpenStore(t, dir, nil)); got != want {
		t.Errorf("restored round %d, want %d", got, want)
	}
}

func TestS3BackupsWorkOverAFlakyNetwork(t *testing.T) {
	b, p := newBucket(t, "")
	p.set(flaky(1))
	db := MemStore(t, Tiny())
	var infos []backup.Info
	for round := range 5 {
		Must(t, errors.Join(WriteRound(db, round), db.Compact(t.Context(), winnow.Range{})))
		info, err := backup.Create(t.Context(), db, b)
		Must(t, err)
		infos = append(infos, info)
	}
	WantErr(t, ErrorOf(backup.Create(t.Context(), MemStore(t, nil), b)), backup.ErrOtherStore)
	Must(t, errors.Join(ErrorOf(backup.Prune(t.Context(), b, infos[2].Time)), backup.Verify(t.Context(), b)))
	WantErr(t, backup.Restore(t.Context(), t.TempDir(), b, &backup.RestoreOptions{At: infos[1].Time}), backup.ErrNoBackup)
	wantRound(t, b, infos[2].Time, 2)
	wantRound(t, b, time.Time{}, 4)
}

func TestS3StreamsThroughFaultsAndAnOutage(t *testing.T) {
	b, p := newBucket(t, "")
	p.set(flaky(2))
	db := MemStore(t, Tiny())
	// No write from before safe is missing from the bucket.
	var safe atomic.Pointer[time.Time]
	var failing atomic.Bool
	previous := time.Now()
	safe.Store(new(time.Time))
	o := &backup.StreamOptions{Interval: 10 * time.Millisecond, Report: func(s backup.StreamStatus) {
		safe.Store(new(previous.Add(-s.Lag)))
		failing.Store(s.Err != nil)
		previous = time.Now()
	}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- backup.Stream(ctx, db, b, o) }()
	var times []time.Time
	for round := range 12 {
		if round == 4 {
			p.set(func(*http.Request) fault { return dropRequest })
		}
		Must(t, WriteRound(db, round))
		written := time.Now()
		switch round {
		case 4:
			WaitUntil(t, "the outage shows", failing.Load)
			if safe.Load().After(written) {
				t.Error("the lag does not show")
			}
			p.set(flaky(3))
		case 7:
			Must(t, ErrorOf(backup.Create(ctx, db, b)))
		case 9:
			Must(t, ErrorOf(backup.Prune(ctx, b, times[8])))
		}
		WaitUntil(t, "the stream has caught up", func() bool { return safe.Load().After(written) })
		if times = append(times, time.Now()); round == 5 {
			wantRound(t, b, times[3], 3)
			wantRound(t, b, times[4], 4)
		}
	}
	WantErr(t, backup.Stream(ctx, MemStore(t, nil), b, nil), backup.ErrOtherStore)
	cancel()
	Must(t, errors.Join(<-done, backup.Verify(t.Context(), b)))
	WantErr(t, backup.Restore(t.Context(), t.TempDir(), b, &backup.RestoreOptions{At: times[5]}), backup.ErrNoBackup)
	for round := 7; round < len(times); round++ {
		wantRound(t, b, times[round], round)
	}
}
