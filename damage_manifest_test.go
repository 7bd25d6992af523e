package winnow

import (
	"context"
	"slices"
	"testing"

	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// A manifest whose tail is zeroed has lost its markers too, and looks like one torn by a
// crash. Open must not then take the tables of the lost edits for leftovers, and remove them.
func TestAManifestThatLostSyncedEditsNeverGivesASmallerStore(t *testing.T) {
	fsys, want := vfs.NewMem(), model{}
	db := openStore(t, "store", damageOptions(), onFS(fsys), stepped)
	for i, step := range []string{"flush", "flush", "load", "flush", "sync", "load", "load", "compact", "flush"} {
		e := Entry{Key: key(i), Value: make([]byte, 20<<10)} // enough to have a spare log prepared
		if i < 2 {
			e.Value = []byte(step)
		}
		want[string(e.Key)] = e
		if step == "load" {
			loader := db.NewLoader()
			must(t, loader.Put(e.Key, e.Value))
			must(t, loader.Commit(context.Background()))
		} else {
			must(t, db.Put(e.Key, e.Value))
		}
		for db.engine.Step() {
		}
		switch step {
		case "flush":
			must(t, db.Flush())
		case "sync":
			must(t, db.Sync())
		case "compact":
			must(t, db.Compact(context.Background(), Range{}))
		}

		image := readImage(t, fsys, "store")
		whole := image[manifest.FileName]
		for _, r := range image.regions(t, manifest.FileName) {
			image[manifest.FileName] = slices.Concat(whole[:r.Offset], make([]byte, int64(len(whole))-r.Offset))
			if reopened, err := openDamaged(image.mount(t), "store", false); err != nil {
				wantErr(t, err, ErrCorrupt)
			} else {
				wantWhole(t, reopened, want)
				must(t, reopened.Close())
			}
		}
	}
}
