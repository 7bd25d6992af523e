package api

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func TestDenseNeedsFormat2(t *testing.T) {
	dense := winnow.FilterOptions{Dense: true}
	wantRefusal := func(err error) {
		t.Helper()
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "Options.Format") {
			t.Errorf("got %v", err)
		}
	}
	dir := filepath.Join(t.TempDir(), "new")
	wantRefusal(ErrorOf(winnow.Open(dir, &winnow.Options{Format: 1, Filter: dense})))
	WantErr(t, ErrorOf(os.Stat(dir)), os.ErrNotExist)

	fsys := vfs.NewMem()
	rows, want := OwnerRows()
	db := OpenStore(t, "store", &winnow.Options{Format: 1}, OnFS(fsys), Stepped)
	Must(t, errors.Join(db.Write(rows), db.Flush()))
	if f := db.Stats().Filter; f.Bytes == 0 || f.PrefixBytes > 0 {
		t.Errorf("format 1 has the filters %+v", f)
	}
	backup := BackupOf(t, db)
	Must(t, db.Close())
	image := ReadImage(t, fsys, "store")
	wantRefusal(ErrorOf(TryOpen("store", &winnow.Options{Filter: dense}, OnFS(fsys))))
	wantRefusal(RestoreOn(t.Context(), fsys, "restored", &winnow.Options{Filter: dense}, bytes.NewReader(backup)))
	Must(t, OpenStore(t, "store", &winnow.Options{Filter: dense, ReadOnly: true}, OnFS(fsys)).Close())
	image.WantIn(t, fsys, "store")

	db = OpenStore(t, "store", &winnow.Options{Format: 2, Filter: dense}, OnFS(fsys), Stepped)
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	WantOwners(t, db, want)
	if f := db.Stats().Filter; f.DenseBytes != f.Bytes || f.PrefixBytes == 0 || f.ScanSkips < 90 {
		t.Errorf("after an upgrade and a compaction the filters are %+v", f)
	}
}

func TestSwitchingDenseRewritesNoTable(t *testing.T) {
	for _, dense := range []bool{false, true} {
		fsys := vfs.NewMem()
		open := func(dense bool) *winnow.DB {
			return OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Filter: winnow.FilterOptions{Dense: dense}}, OnFS(fsys), Stepped)
		}
		db := open(dense)
		rows, want := OwnerRows()
		Must(t, errors.Join(db.Write(rows), db.Compact(t.Context(), winnow.Range{})))
		before := db.Tables()
		Must(t, db.Close())
		db = open(!dense)
		Must(t, db.WaitForCompaction(t.Context()))
		WantOwners(t, db, want)
		if !slices.EqualFunc(before, db.Tables(), func(a, b winnow.TableInfo) bool { return a.File == b.File }) {
			t.Errorf("%+v have become %+v", before, db.Tables())
		}
	}
}

// A table of few keys gets a Bloom filter even in the last level, and needs the bits for one.
func TestDenseKeepsItsPromisesInSmallTables(t *testing.T) {
	for _, valueSize := range []int{150, 1000} {
		g := newGrownStore(t, winnow.FilterOptions{Dense: true, WastedReadsPerMiss: 0.01})
		for i := range Sized(4_000_000, 1_000_000) / valueSize {
			Must(t, g.Put(scatteredKey(i), Noise(i, valueSize)))
		}
		g.settle()
		const misses = 50_000
		if measured := g.measure(misses); measured > mostMeasured(0.01, misses) {
			t.Errorf("with values of %d bytes a miss reads %.4f blocks", valueSize, measured)
		}
		g.wantFewRewrites()
	}
}
