package damage

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

const blobKeys = 40

// blobVictim returns a closed store in which every key below blobKeys hides an older value, and the
// even ones are in two blob files that have no garbage.
func blobVictim(t *testing.T) (DirImage, Model) {
	fsys, want := vfs.NewMem(), Model{}
	db, err := openDamaged(fsys, "store", false)
	Must(t, err)
	PutRange(t, db, 0, blobKeys, 1, []byte("older"))
	for i := range blobKeys {
		if i%(blobKeys/2) == 0 {
			Must(t, db.Flush())
		}
		e := winnow.Entry{Key: Key(i), Value: Noise(i, []int{2500, 50}[i%2])}
		if i%4 == 2 {
			e.Value = bytes.Repeat(Noise(i, 100), 25)
		}
		Must(t, db.Put(e.Key, e.Value))
		want[string(e.Key)] = e
	}
	Must(t, db.Close())
	return ReadImage(t, fsys, "store"), want
}

// flipValue damages the value of key i in its blob file.
func flipValue(image DirImage, i int) damage {
	for _, name := range image.Names(manifest.BlobExt) {
		if at := bytes.Index(image[name], Noise(i, 16)); at >= 0 {
			return damage{what: fmt.Sprint("flip value ", i), files: DirImage{name: flipBit(image[name], int64(at)+20)}}
		}
	}
	panic("no blob file has the value")
}

func TestDamageToABlobFileCostsOnlyTheValuesThatItTouches(t *testing.T) {
	image, want := blobVictim(t)
	names := image.Names(manifest.BlobExt)
	a, b := image[names[0]], image[names[1]]
	for _, c := range []struct {
		damage
		lost int
	}{
		{flipValue(image, 4), 1},
		{flipValue(image, 22), 1},
		{damage{what: "flip the header", files: DirImage{names[0]: flipBit(a, 9)}}, 0},
		{damage{what: "cut the last byte", files: DirImage{names[0]: a[:len(a)-1]}}, 1},
		{damage{what: "empty", files: DirImage{names[0]: {}}}, blobKeys / 4},
		{damage{what: "zero", files: DirImage{names[1]: make([]byte, len(b))}}, blobKeys / 4},
		{damage{what: "swap", files: DirImage{names[0]: b, names[1]: a}}, blobKeys / 2},
		{damage{what: "remove", files: DirImage{names[1]: nil}}, blobKeys / 4},
	} {
		t.Run(c.what, func(t *testing.T) {
			damaged := c.applyTo(image)
			fsys := damaged.Mount(t)
			report, reported, wrong := wantRepaired(t, fsys, want, blobKeys)
			if reported != c.lost || wrong != c.lost || report.Keys != int64(blobKeys-c.lost) {
				t.Errorf("%d keys are saved, %d reported and %d wrong: %q", report.Keys, reported, wrong, report.Losses)
			}
			for _, readOnly := range []bool{true, false} {
				j := &judge{T: t, damage: c.damage, want: want}
				db, err := openDamaged(fsys, "store", readOnly)
				if c.what == "remove" {
					c.wantBlame(t, err)
					wantKept(t, damaged, fsys)
					continue
				}
				Must(t, err)
				for i := range blobKeys {
					j.refused(ErrorOf(db.Get(Key(i))))
				}
				keys, err := ScanAll(db.Scan(winnow.Range{}, winnow.KeysOnly()))
				if j.refusals != c.lost || len(keys) != blobKeys {
					t.Errorf("%d values cannot be read, and %d keys are listed: %v", j.refusals, len(keys), err)
				}
				j.everything(db, readOnly)
				c.wantBlame(t, db.Check(t.Context()))
				Must(t, db.Close())
			}
		})
	}
}

func TestAnIteratorStopsAtADamagedValueOnlyIfItAsksForIt(t *testing.T) {
	image, _ := blobVictim(t)
	d := flipValue(image, 4)
	db, err := openDamaged(d.applyTo(image).Mount(t), "store", true)
	Must(t, err)
	defer db.Close()
	it := db.NewIterator(winnow.Range{})
	if !it.SeekGE(Key(4)) || !it.Next() || it.Value() == nil || !it.Prev() || it.Err() != nil {
		t.Fatalf("passing over the value gives %v", it.Err())
	}
	if first := it.Value(); first != nil || it.Value() != nil || !bytes.Equal(it.Key(), Key(4)) || it.Next() || it.Valid() || it.First() {
		t.Error("the iterator goes on")
	}
	d.wantBlame(t, it.Close())
}

func TestACollectionLeavesADamagedValueWhereItIs(t *testing.T) {
	image, want := blobVictim(t)
	for _, key := range []int{0, 8} { // the first value to be moved, and a later one
		d := flipValue(image, key)
		name := d.files.Names("")[0]
		fsys := d.applyTo(image).Mount(t)
		db, err := openDamaged(fsys, "store", false)
		Must(t, errors.Join(err, db.Delete(Key(12)), db.Delete(Key(32))))
		d.wantBlame(t, db.Compact(t.Context(), winnow.Range{}))
		if err := db.Health(); !errors.Is(err, winnow.ErrCorrupt) || !strings.Contains(err.Error(), name) {
			t.Errorf("the health is %v", err)
		}
		Must(t, errors.Join(db.WaitForCompaction(t.Context()), db.Close()))
		after := ReadImage(t, fsys, "store")
		if !bytes.Equal(after[name], d.files[name]) || bytes.Contains(slices.Concat(slices.Collect(maps.Values(after))...), Noise(32, 16)) {
			t.Errorf("%s was not kept, or the other file was", name)
		}

		// The file can be put back from a copy.
		want := maps.Clone(want)
		delete(want, string(Key(12)))
		delete(want, string(Key(32)))
		mended := damage{files: DirImage{name: image[name]}}.applyTo(after)
		WantWhole(t, OpenStore(t, "store", storeOptions(), OnFS(mended.Mount(t)), Stepped), want)

		// Or else the key is deleted, and the file goes.
		db = OpenStore(t, "store", storeOptions(), OnFS(fsys), Stepped)
		d.wantBlame(t, db.Compact(t.Context(), winnow.Range{}))
		Must(t, errors.Join(db.Delete(Key(key)), db.Compact(t.Context(), winnow.Range{}), db.Health()))
		delete(want, string(Key(key)))
		WantWhole(t, db, want)
		if stored := StoredBytes(t, fsys); stored != db.Stats().DiskBytes || db.Stats().Blobs.GarbageBytes > 0 {
			t.Errorf("the directory has %d bytes, and the store %+v", stored, db.Stats().Blobs)
		}
	}
}

func TestGarbageIsCollectedOnceABlobFileCanBeReadAgain(t *testing.T) {
	image, _ := blobVictim(t)
	fsys := faultfs.Inject(image.Mount(t), faultfs.FailAlways(faultfs.On("*"+manifest.BlobExt, faultfs.OpRead), syscall.EIO))
	db := OpenStore(t, "store", storeOptions(), OnFS(fsys), Stepped)
	Must(t, errors.Join(db.DeleteRange(winnow.Range{Start: Key(10), End: Key(30)}), db.Flush(), db.WaitForCompaction(t.Context())))
	WantErr(t, db.Health(), syscall.EIO)
	fsys.SetHook(nil)
	for range 2 {
		for Tick(db); Step(db); {
		}
	}
	if Must(t, db.Health()); db.Stats().Blobs.GarbageBytes > 0 {
		t.Errorf("the store has %+v", db.Stats().Blobs)
	}
}

func TestANewerFormatInABlobFileGivesErrVersion(t *testing.T) {
	image, _ := blobVictim(t)
	name := image.Names(manifest.BlobExt)[0]
	image[name] = withNextVersion(name, image[name])
	fsys := image.Mount(t)
	WantErr(t, ErrorOf(repairOn(t.Context(), fsys)), winnow.ErrVersion)
	db, err := openDamaged(fsys, "store", false)
	Must(t, err)
	defer db.Close()
	WantErr(t, ErrorOf(db.Get(Key(0))), winnow.ErrVersion)
	WantErr(t, db.Check(t.Context()), winnow.ErrVersion)
}

func TestOpenRemovesOnlyBlobFilesThatCanBeItsOwn(t *testing.T) {
	image, _ := blobVictim(t)
	ours := image[image.Names(manifest.BlobExt)[0]]
	for format, kept := range map[int][]string{1: {"000090.blob", "000091.blob", "000092.blob"}, 2: {"000090.blob"}} {
		fsys := vfs.NewMem()
		Must(t, OpenStore(t, "store", &winnow.Options{MemoryBudget: 1 << 20, Format: format}, OnFS(fsys), Stepped).Close())
		DirImage{"000090.blob": []byte("somebody else's"), "000091.blob": {}, "000092.blob": ours}.WriteTo(t, fsys, "store")
		OpenStore(t, "store", storeOptions(), OnFS(fsys), Stepped)
		if got := ReadImage(t, fsys, "store").Names(manifest.BlobExt); !slices.Equal(got, kept) {
			t.Errorf("format %d leaves %q", format, got)
		}
	}
}
