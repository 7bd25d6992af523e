package damage

import (
	"context"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// A manifest whose tail is zeroed has lost its markers too, and looks like one torn by a
// crash. Open must not then take the tables of the lost edits for leftovers, and remove them.
func TestAManifestThatLostSyncedEditsNeverGivesASmallerStore(t *testing.T) {
	fsys := vfs.NewMem()
	want := Model{}
	db := OpenStore(t, "store", storeOptions(), OnFS(fsys), Stepped)
	for i, step := range []string{"flush", "flush", "load", "flush", "sync", "load", "load", "compact", "flush"} {
		e := winnow.Entry{Key: Key(i), Value: make([]byte, 20<<10)} // enough to have a spare log prepared
		if i < 2 {
			e.Value = []byte(step)
		}
		want[string(e.Key)] = e
		if step == "load" {
			loader := db.NewLoader()
			Must(t, loader.Put(e.Key, e.Value))
			Must(t, loader.Commit(context.Background()))
		} else {
			Must(t, db.Put(e.Key, e.Value))
		}
		for Step(db) {
		}
		switch step {
		case "flush":
			Must(t, db.Flush())
		case "sync":
			Must(t, db.Sync())
		case "compact":
			Must(t, db.Compact(context.Background(), winnow.Range{}))
		}

		image := ReadImage(t, fsys, "store")
		whole := image[manifest.FileName]
		for _, r := range image.Regions(t, manifest.FileName) {
			image[manifest.FileName] = slices.Concat(whole[:r.Offset], make([]byte, int64(len(whole))-r.Offset))
			if reopened, err := openDamaged(image.Mount(t), "store", false); err != nil {
				WantErr(t, err, winnow.ErrCorrupt)
			} else {
				WantWhole(t, reopened, want)
				Must(t, reopened.Close())
			}
		}
	}
}
