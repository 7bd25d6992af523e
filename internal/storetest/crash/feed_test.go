package crash

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// feedScale returns how many workloads a test runs, and of how many crash points it takes one.
func feedScale() (seeds, stride int) {
	if *longRun {
		return 6, 1
	}
	return 2, Sized(15, 30)
}

// A feedConsumer saves its replica and its position together.
type feedConsumer struct {
	replica Replica
	at      winnow.Position
}

func openWithHistory(t *testing.T, fsys vfs.FS, sync, readOnly bool) *winnow.DB {
	opts := Tiny()
	opts.FeedBytes, opts.Sync, opts.ReadOnly = 1<<30, sync, readOnly
	db, err := TryOpen("store", opts, OnFS(fsys), Stepped, MinBlobSize(100))
	Must(t, err)
	return db
}

// wantToResume checks that the consumer, whatever it has seen, gets from there to the store's exact state.
func (c feedConsumer) wantToResume(t *testing.T, db *winnow.DB) {
	t.Helper()
	Must(t, db.Put(Key(0), []byte("after the crash")))
	want, end := ReplicaOf(t, db)
	c.replica = c.replica.Clone()
	Must(t, ErrorOf(c.replica.Follow(t.Context(), db, c.at, end)))
	WantReplica(t, c.replica, want)
}

// A position whose write was lost would be ErrGap. So a consumer that never gets one never saw such a write.
func TestAConsumerSurvivesACrashAtEveryOperation(t *testing.T) {
	seeds, stride := feedScale()
	for seed := range uint64(seeds) {
		rng, sync := rand.New(rand.NewPCG(seed, 1)), seed%2 == 1
		disk, consumer := faultfs.NewDisk(faultfs.Options{}), feedConsumer{replica: Replica{}}
		points := 0
		for life := range 3 {
			type crashPoint struct {
				image    *faultfs.Disk
				consumer feedConsumer
			}
			var pending []crashPoint
			crash := func() {
				if rng.IntN(stride) > 0 {
					return
				}
				image := disk.PowerLoss(rng.Uint64())
				if rng.IntN(4) == 0 {
					image = disk.ProcessDeath()
				}
				pending = append(pending, crashPoint{image, consumer})
			}
			db := openWithHistory(t, faultfs.Inject(disk, func(op faultfs.Op) error {
				if op.Kind.Mutates() && op.Kind != faultfs.OpWrite {
					crash()
				}
				return nil
			}), sync, false)
			for range 40 {
				Must(t, RandomCommit(db, rng))
				if rng.IntN(3) == 0 {
					Step(db)
				}
				if end := db.Stats().Feed.Position; rng.IntN(4) == 0 {
					replica := consumer.replica.Clone()
					Must(t, ErrorOf(replica.Follow(t.Context(), db, consumer.at, end)))
					consumer = feedConsumer{replica, end}
				}
				crash()
			}
			last := disk.ProcessDeath()
			Must(t, db.Close())
			for _, p := range pending {
				recovered := openWithHistory(t, p.image, sync, false)
				p.consumer.wantToResume(t, recovered)
				Must(t, errors.Join(recovered.Check(t.Context()), recovered.Close()))
			}
			if disk, points = last, points+len(pending); life != 1 {
				disk = disk.PowerLoss(seed)
			}
		}
		t.Logf("seed %d: %d crash points", seed, points)
	}
}

func TestAPositionThatAPowerLossTookIsAGap(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	db := openWithHistory(t, disk, false, false)
	defer db.Close()
	Must(t, errors.Join(db.Put(Key(0), nil), db.Sync(), db.Put(Key(1), []byte("unsynced"))))
	replica, at := ReplicaOf(t, db)
	lost := 0
	for seed := range uint64(20) {
		image := disk.PowerLoss(seed)
		for _, readOnly := range []bool{true, false} {
			recovered := openWithHistory(t, image, false, readOnly)
			survived, err := recovered.Has(Key(1))
			if Must(t, err); !readOnly {
				PutRange(t, recovered, 5, 10, 1, nil) // which use the lost number again
			}
			if !survived {
				lost++
				WantErr(t, ErrorOf(Replica{}.Follow(t.Context(), recovered, at, winnow.Position{})), winnow.ErrGap)
			} else if !readOnly {
				feedConsumer{replica, at}.wantToResume(t, recovered)
			}
			Must(t, recovered.Close())
		}
	}
	if lost == 0 || lost == 40 {
		t.Errorf("%d of 40 lost the write", lost)
	}
}

func TestAnotherProcessGetsOnlyDurableWrites(t *testing.T) {
	disk := faultfs.NewDisk(faultfs.Options{})
	db, reader := openWithHistory(t, disk, false, false), openWithHistory(t, disk, false, true)
	defer db.Close()
	defer reader.Close()
	cursor, rng, given := Cursor(reader), rand.New(rand.NewPCG(1, 1)), 0
	defer cursor.Close()
	for i := range uint64(150) {
		Must(t, RandomCommit(db, rng))
		if rng.IntN(10) == 0 {
			Tick(db)
		}
		Step(db)
		before := given
		for b, err := cursor.Next(); b.Count > 0 || err != nil; b, err = cursor.Next() {
			Must(t, err)
			given++
		}
		if given > before {
			var at winnow.Position
			recovered := openWithHistory(t, disk.PowerLoss(i), false, false)
			Must(t, errors.Join(at.UnmarshalText([]byte(cursor.Position().String())), recovered.Put(Key(0), nil)))
			Must(t, errors.Join(ErrorOf(Replica{}.Follow(t.Context(), recovered, at, recovered.Stats().Feed.Position)), recovered.Close()))
		}
	}
	if given < 100 {
		t.Errorf("only %d commits were given", given)
	}
}

// Whatever fails, the consumer gets the exact state or is told of a gap.
func TestAConsumerIsNeverMisledByAFailingDisk(t *testing.T) {
	seeds, _ := feedScale()
	gaps := 0
	for seed := range uint64(4 * seeds) {
		rng, fsys := rand.New(rand.NewPCG(seed, 2)), faultfs.Inject(faultfs.NewDisk(faultfs.Options{}), nil)
		db, consumer := openWithHistory(t, fsys, seed%2 == 1, false), feedConsumer{replica: Replica{}}
		for range 15 {
			fsys.SetHook(func(op faultfs.Op) error {
				if op.Kind.Mutates() && rng.IntN(25) == 0 {
					return syscall.EIO
				}
				return nil
			})
			for range 10 {
				if err := RandomCommit(db, rng); err != nil {
					WantErr(t, err, syscall.EIO)
				}
				Step(db)
			}
			fsys.SetHook(nil)
			want, end := ReplicaOf(t, db)
			if _, err := consumer.replica.Follow(t.Context(), db, consumer.at, end); err != nil {
				WantErr(t, err, winnow.ErrGap)
				consumer.replica, gaps = want, gaps+1
			}
			WantReplica(t, consumer.replica, want)
			consumer.at = end
		}
		Must(t, db.Close())
	}
	if gaps == 0 || gaps > 30*seeds {
		t.Errorf("%d gaps in %d rounds", gaps, 60*seeds)
	}
}
