package backup_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// imagesOf returns a disk, and what a kill or a power loss would have left of it before each of
// the changes that are made while recording is set.
func imagesOf(recording *atomic.Bool) (*faultfs.Injector, *faultfs.Disk, *[]*faultfs.Disk) {
	disk, images := faultfs.NewDisk(faultfs.Options{}), new([]*faultfs.Disk)
	var mu sync.Mutex
	return faultfs.Inject(disk, func(op faultfs.Op) error {
		if recording.Load() && op.Kind.Mutates() {
			mu.Lock()
			defer mu.Unlock()
			*images = append(*images, disk.ProcessDeath(), disk.PowerLoss(uint64(len(*images))))
		}
		return nil
	}), disk, images
}

func TestABackupThatDiesAtAnyStepIsWholeOrInvisible(t *testing.T) {
	var recording atomic.Bool
	fsys, disk, images := imagesOf(&recording)
	s, b := newSource(t), backup.DirOn(fsys, "bucket")
	first := s.backUp(b)
	recording.Store(true)
	second := s.backUp(b)
	wantLatest(t, backup.DirOn(disk.PowerLoss(0), "bucket"), second.model)
	if len(*images) < 30 {
		t.Fatalf("only %d images", len(*images))
	}
	for _, image := range *images {
		b := backup.DirOn(image, "bucket")
		wantLatest(t, b, first.model, second.model)
		info, err := backup.Create(t.Context(), s.DB, b)
		Must(t, errors.Join(err, ErrorOf(backup.Prune(t.Context(), b, s.clock.Now()))))
		wantLatest(t, b, second.model)
		var size int64
		for o, err := range b.List(t.Context(), "objects/") {
			Must(t, err)
			size += o.Size
		}
		if bases := names(t, b, "bases/"); size != info.Bytes || len(bases) != 1 {
			t.Fatalf("%q and %d bytes are left for %+v", bases, size, info)
		}
	}
}

func TestAPruneThatDiesAtAnyStepBreaksNothing(t *testing.T) {
	var recording atomic.Bool
	fsys, _, images := imagesOf(&recording)
	s, b := newSource(t), backup.DirOn(fsys, "bucket")
	points := []point{s.backUp(b), s.backUp(b), s.backUp(b), s.backUp(b)}
	recording.Store(true)
	if freed, err := backup.Prune(t.Context(), b, points[2].time.Add(time.Millisecond)); err != nil || freed == 0 {
		t.Fatalf("freed %d: %v", freed, err)
	}
	WantErr(t, ErrorOf(restore(t, b, points[1].time)), backup.ErrNoBackup)
	for _, image := range *images {
		b := backup.DirOn(image, "bucket")
		Must(t, backup.Verify(t.Context(), b))
		wantPoints(t, b, points[2:]...)
	}
}

func TestARestoreThatDiesAtAnyStepLeavesAWholeStoreOrNone(t *testing.T) {
	var recording atomic.Bool
	fsys, disk, images := imagesOf(&recording)
	s, b := newSource(t), memBucket()
	s.backUp(b)
	recording.Store(true)
	Must(t, backup.RestoreOn(t.Context(), fsys, "r", b, time.Time{}))
	for i, image := range append(*images, disk.PowerLoss(0)) {
		if _, err := image.Stat("r/MANIFEST"); err == nil || i == len(*images) {
			WantWhole(t, OpenStore(t, "r", s.opts, OnFS(image)), s.model)
		}
	}
}

// atEveryStep runs a test once for each operation on a copy of b, and calls meanwhile just before that one.
func atEveryStep(t *testing.T, b backup.Bucket, meanwhile func(plain backup.Bucket), test func(b backup.Bucket)) {
	t.Helper()
	for step, reached := 0, true; reached; step++ {
		plain, left := clone(t, b), step
		var mu sync.Mutex
		reached = false
		test(hooked{plain, func(string, string) error {
			mu.Lock()
			defer mu.Unlock()
			if left--; left == -1 {
				reached = true
				meanwhile(plain)
			}
			return nil
		}})
		if !reached && step < 4 {
			t.Fatalf("only %d steps", step)
		}
	}
}

func unhooked(b backup.Bucket) backup.Bucket { return b.(hooked).Bucket }

// prunes returns what prunes all that it can, after so many more backups of s.
func prunes(t *testing.T, s *source, backups int) func(backup.Bucket) {
	return func(b backup.Bucket) {
		var errs []error
		for range backups {
			errs = append(errs, s.Compact(t.Context(), winnow.Range{}), ErrorOf(backup.Create(t.Context(), s.DB, b)))
		}
		if err := errors.Join(append(errs, ErrorOf(backup.Prune(t.Context(), b, s.clock.Now())))...); err != nil {
			t.Error(err)
		}
	}
}

func TestABackupSurvivesPrunesAndOtherBackupsAtAnyStep(t *testing.T) {
	s, b := newSource(t), memBucket()
	s.backUp(b)
	s.backUp(b)
	for backups := range 3 {
		atEveryStep(t, b, prunes(t, s, backups), func(b backup.Bucket) {
			s.write(1)
			Must(t, ErrorOf(backup.Create(t.Context(), s.DB, b)))
			wantLatest(t, unhooked(b), s.model)
		})
	}
}

func TestAPruneSparesBackupsThatAreMadeAtAnyStep(t *testing.T) {
	s, b := newSource(t), memBucket()
	s.backUp(b)
	old := s.backUp(b)
	s.write(1)
	atEveryStep(t, b, func(b backup.Bucket) {
		if _, err := backup.Create(t.Context(), s.DB, b); err != nil {
			t.Error(err)
		}
	}, func(b backup.Bucket) {
		Must(t, ErrorOf(backup.Prune(t.Context(), b, s.clock.Now())))
		wantLatest(t, unhooked(b), s.model, old.model)
	})
}

func TestRestoreAndVerifySurviveAPruneAtAnyStep(t *testing.T) {
	s, b := newSource(t), memBucket()
	old := s.backUp(b)
	s.backUp(b)
	atEveryStep(t, b, prunes(t, s, 1), func(b backup.Bucket) { wantPoints(t, b, point{model: s.model}) })
	atEveryStep(t, b, prunes(t, s, 1), func(b backup.Bucket) { Must(t, backup.Verify(t.Context(), b)) })
	refused := 0
	atEveryStep(t, b, prunes(t, s, 0), func(b backup.Bucket) {
		if got, err := restore(t, b, old.time); err == nil {
			WantEntries(t, got, old.model.Scan(winnow.Range{}, Epoch))
		} else {
			WantErr(t, err, backup.ErrNoBackup)
			refused++
		}
	})
	if refused == 0 {
		t.Error("no restore lost its backup")
	}
}

var errOutage = errors.New("the bucket is out of reach")

func TestAFailedBackupKeepsWhatItUploaded(t *testing.T) {
	s, b := newSource(t), memBucket()
	s.write(200)
	Must(t, errors.Join(s.Flush(), s.WaitForCompaction(t.Context())))
	WantErr(t, ErrorOf(backup.Create(t.Context(), s.DB, hooked{b, func(op, name string) error {
		if op == "put" && strings.HasPrefix(name, "bases/") {
			return errOutage
		}
		return nil
	}})), errOutage)
	var puts []string
	Must(t, ErrorOf(backup.Create(t.Context(), s.DB, hooked{b, func(op, name string) error {
		if op == "put" {
			puts = append(puts, name)
		}
		return nil
	}})))
	if !slices.Equal(puts, []string{"bases/0000000001"}) {
		t.Errorf("put %q", puts)
	}
	wantLatest(t, b, s.model)
}
