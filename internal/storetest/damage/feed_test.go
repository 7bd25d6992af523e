package damage

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func storeWithHistory(t *testing.T) (image DirImage, want Replica, end winnow.Position) {
	fsys, rng, opts := vfs.NewMem(), rand.New(rand.NewPCG(1, 1)), Tiny()
	opts.FeedBytes = 1 << 20
	db := OpenStore(t, "store", opts, OnFS(fsys), Stepped)
	for range 50 {
		Must(t, RandomCommit(db, rng))
	}
	want, end = ReplicaOf(t, db)
	Must(t, db.Close())
	return ReadImage(t, fsys, "store"), want, end
}

func TestDamagedHistoryIsAGapAndHarmsNothingElse(t *testing.T) {
	image, want, end := storeWithHistory(t)
	names := image.Names(".feed")
	if len(names) < 3 {
		t.Fatalf("the history is %q", names)
	}
	for i, name := range names {
		whole := image[name]
		spoiled := [][]byte{nil, {}, whole[:len(whole)/2], make([]byte, len(whole)), image[names[(i+1)%len(names)]]}
		for at := 0; at < len(whole)-64; at += 1 + 2*at { // the last markers are only evidence
			flipped := slices.Clone(whole)
			flipped[at] ^= 4
			spoiled = append(spoiled, flipped)
		}
		for j, data := range spoiled {
			damaged := maps.Clone(image)
			if damaged[name] = data; data == nil {
				delete(damaged, name)
			}
			db, err := TryOpen("store", &winnow.Options{MemoryBudget: 256 << 10, FeedBytes: winnow.KeepFeedBytes, ReadOnly: j%2 == 1}, OnFS(damaged.Mount(t)), Stepped)
			Must(t, err)
			_, err = Replica{}.Follow(t.Context(), db, winnow.Position{}, end)
			WantErr(t, err, winnow.ErrGap)
			WantErr(t, err, winnow.ErrCorrupt)
			if err := db.Check(t.Context()); data == nil { // as a full disk leaves it
				Must(t, err)
			} else {
				WantErr(t, err, winnow.ErrCorrupt)
			}
			got, _ := ReplicaOf(t, db)
			WantReplica(t, got, want)
			Must(t, db.Close())
		}
	}
}

func TestRepairReplaysNoHistory(t *testing.T) {
	image, _, _ := storeWithHistory(t)
	delete(image, "MANIFEST")
	for _, name := range image.Names(".sst") {
		delete(image, name)
	}
	fsys := image.Mount(t)
	if report, err := RepairOn(t.Context(), fsys, "store", "repaired"); report.Keys > 0 {
		t.Errorf("the history gave %+v, %v", report, err)
	}
}
