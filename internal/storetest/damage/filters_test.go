package damage

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

func TestDamageToADenseFilterOrToAutomaticPrefixesFailsOpen(t *testing.T) {
	opts := &winnow.Options{MemoryBudget: 1 << 20, Filter: winnow.FilterOptions{Dense: true}}
	fsys := vfs.NewMem()
	rows, want := OwnerRows()
	db := OpenStore(t, "store", opts, OnFS(fsys), Stepped)
	Must(t, errors.Join(db.Write(rows), db.Compact(t.Context(), winnow.Range{}), db.Close()))
	whole := ReadImage(t, fsys, "store")
	name := whole.Names(manifest.TableExt)[0]
	regions := whole.Regions(t, name)

	for _, kind := range []string{"filter", "prefix filter", "filter header"} {
		r := regions[slices.IndexFunc(regions, func(r sstable.Region) bool { return r.Kind == kind })]
		zeroed := slices.Clone(whole[name])
		clear(zeroed[r.Offset:][:r.Size])
		for _, table := range [][]byte{zeroed, flipBit(whole[name], r.Offset), flipBit(whole[name], r.Offset+r.Size-1)} {
			image := maps.Clone(whole)
			image[name] = table
			db := OpenStore(t, "store", opts, OnFS(image.Mount(t)), Stepped)
			WantOwners(t, db, want)
			if f := db.Stats().Filter; f.Damaged != 1 {
				t.Errorf("with damage to the %s, the filters are %+v", kind, f)
			}
			WantErr(t, db.Check(t.Context()), winnow.ErrCorrupt)

			Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), db.Check(t.Context())))
			WantOwners(t, db, want)
			if f := db.Stats().Filter; f.DenseBytes == 0 || f.PrefixBytes == 0 {
				t.Errorf("after damage to the %s and a compaction, the filters are %+v", kind, f)
			}
			Must(t, db.Close())
		}
	}
}
