package damage

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

var storeKey = EncryptionKey(1)

// A twin is a store with a synced log, tables and blob files. Twins have files of the same names and about
// the same sizes, and other values.
type twin struct {
	image DirImage
	want  Model
}

func twinOptions(key []byte) *winnow.Options {
	return &winnow.Options{EncryptionKey: key, MemoryBudget: 1 << 20, Compression: winnow.NoCompression}
}

func newTwin(t *testing.T, from DirImage, key []byte, seed int) twin {
	fsys, want := from.Mount(t), Model{}
	db := OpenStore(t, "store", twinOptions(key), OnFS(fsys), Stepped, MinBlobSize(200))
	for i := range 30 {
		e := winnow.Entry{Key: Key(i), Value: Noise(seed*100+i, 20+i%5/4*300)}
		want[string(e.Key)] = e
		if Must(t, db.Put(e.Key, e.Value)); i == 11 || i == 23 {
			Must(t, db.Flush())
		}
	}
	for Step(db) {
	}
	Must(t, db.Sync())
	return twin{ReadImage(t, fsys, "store"), want}
}

// judge opens the twin with one file replaced. No read may give a wrong answer. It returns the errors of Open or Check.
func (w twin) judge(t *testing.T, name string, data []byte) error {
	t.Helper()
	image, opts := maps.Clone(w.image), twinOptions(storeKey)
	image[name], opts.ReadOnly = data, true
	db, err := TryOpen("store", opts, OnFS(image.Mount(t)), Stepped)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, e := range w.want {
		if got, err := db.Get(e.Key); !errors.Is(err, winnow.ErrCorrupt) && (err != nil || !bytes.Equal(got, e.Value)) {
			t.Fatalf("with %s replaced, Get(%s) = %.20q, %v", name, e.Key, got, err)
		}
	}
	return db.Check(t.Context())
}

func TestEveryChangedByteOfAnEncryptedStoreIsNoticed(t *testing.T) {
	w := newTwin(t, nil, storeKey, 1)
	for name, data := range w.image {
		checked := len(data)
		switch filepath.Ext(name) {
		case manifest.TableExt, manifest.BlobExt:
		case manifest.LogExt:
			checked = len(bytes.TrimRight(data, "\x00")) - 21 // the last marker is only evidence
		case "": // the end of the manifest may be a torn tail, which the manifest's own tests cover
			checked = min(checked, 250)
		default:
			continue
		}
		for at := 0; at < checked; at += Sized(7, 17) {
			changed := bytes.Clone(data)
			changed[at] ^= 0x10
			if err := w.judge(t, name, changed); !errors.Is(err, winnow.ErrCorrupt) {
				t.Fatalf("byte %d of %s: %v", at, name, err)
			}
		}
	}
}

func TestNoFileOfAnotherStorePassesInAnEncryptedOne(t *testing.T) {
	fsys := vfs.NewMem()
	parent := OpenStore(t, "parent", twinOptions(storeKey), OnFS(fsys), Stepped)
	checkpoint := func(dir string) DirImage {
		Must(t, CheckpointOn(t.Context(), parent, fsys, dir))
		return ReadImage(t, fsys, dir)
	}
	w := newTwin(t, checkpoint("a"), storeKey, 1)
	Must(t, w.judge(t, manifest.LockName, nil))
	for kind, other := range map[string]twin{
		"a checkpoint of the same store": newTwin(t, checkpoint("b"), storeKey, 2),
		"a store under the same key":     newTwin(t, nil, storeKey, 2),
		"a plain store":                  newTwin(t, nil, nil, 2),
		"the store itself":               w,
	} {
		for _, ext := range []string{manifest.TableExt, manifest.BlobExt, manifest.LogExt, manifest.FileName} {
			swaps := 0
			for _, name := range w.image.Names(ext) {
				for _, from := range other.image.Names(ext) {
					data := other.image[from]
					if bytes.Equal(data, w.image[name]) {
						continue
					}
					swaps++
					if err := w.judge(t, name, data); !errors.Is(err, winnow.ErrCorrupt) && (ext != manifest.FileName || !errors.Is(err, winnow.ErrKey)) {
						t.Errorf("%s of %s as %s: %v", from, kind, name, err)
					}
				}
			}
			if swaps == 0 && kind != "the store itself" {
				t.Errorf("%s has no %s", kind, ext)
			}
		}
	}
}

func TestAnEncryptedStoreIsRepairedWithEitherEnvelope(t *testing.T) {
	w := newTwin(t, nil, storeKey, 1)
	flipped := bytes.Clone(w.image[manifest.FileName])
	flipped[50] ^= 1
	for _, c := range []struct {
		name    string
		removed []string
		changed DirImage
		losses  bool
		err     error
	}{
		{name: "no spare", removed: []string{manifest.EnvelopeName}},
		{name: "no manifest", removed: []string{manifest.FileName}, losses: true},
		{name: "a damaged envelope", changed: DirImage{manifest.FileName: flipped}, losses: true},
		{name: "neither", removed: []string{manifest.FileName, manifest.EnvelopeName}, err: winnow.ErrCorrupt},
	} {
		t.Run(c.name, func(t *testing.T) {
			image := maps.Clone(w.image)
			maps.Copy(image, c.changed)
			for _, name := range c.removed {
				delete(image, name)
			}
			fsys := image.Mount(t)
			WantErr(t, ErrorOf(RepairOn(t.Context(), fsys, "store", "new")), winnow.ErrKey)
			report, err := RepairWithKey(t.Context(), fsys, "store", "wrong", EncryptionKey(2))
			if !errors.Is(err, winnow.ErrKey) && c.err == nil {
				t.Fatalf("with the wrong key: %v, %v", report, err)
			}
			report, err = RepairWithKey(t.Context(), fsys, "store", "new", storeKey)
			if WantErr(t, err, c.err); len(report.Losses) > 0 != c.losses {
				t.Errorf("losses: %v", report.Losses)
			}
			if image.WantIn(t, fsys, "store"); err == nil {
				WantWhole(t, OpenStore(t, "new", twinOptions(storeKey), OnFS(fsys)), w.want)
			}
		})
	}
}

func TestDamageInAnEncryptedStoreCostsOnlyWhatItTouches(t *testing.T) {
	w := newTwin(t, nil, storeKey, 1)
	image, name := maps.Clone(w.image), w.image.Names(manifest.BlobExt)[0]
	image[name] = bytes.Clone(image[name])
	clear(image[name][:100]) // the header, the first seed, and the start of one value
	fsys := image.Mount(t)
	report, err := RepairWithKey(t.Context(), fsys, "store", "new", storeKey)
	if Must(t, err); len(report.Losses) != 1 {
		t.Fatalf("losses: %v", report.Losses)
	}
	delete(w.want, string(report.Losses[0].Range.Start))
	WantWhole(t, OpenStore(t, "new", twinOptions(storeKey), OnFS(fsys)), w.want)
}
