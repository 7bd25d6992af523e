package damage

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// withNextVersion returns a file as the next format would stamp it.
func withNextVersion(name string, data []byte) []byte {
	data = bytes.Clone(data)
	sealed := data[:32]
	versionAt := 8
	if filepath.Ext(name) == manifest.TableExt {
		sealed = data[len(data)-28 : len(data)-8]
		versionAt = 12
	} else if filepath.Ext(name) == manifest.BlobExt {
		sealed = data[:blob.HeaderSize]
	}
	binary.LittleEndian.PutUint32(sealed[versionAt:], base.FormatVersion+1)
	binary.LittleEndian.PutUint32(sealed[len(sealed)-4:], base.Checksum(0, sealed[:len(sealed)-4]))
	return data
}

func TestANewerFormatInAnyFileGivesErrVersion(t *testing.T) {
	v := newVictim(t)
	for _, name := range v.image.Names("") {
		if name == manifest.LockName {
			continue
		}
		image := damage{files: DirImage{name: withNextVersion(name, v.image[name])}}.applyTo(v.image)
		fsys := image.Mount(t)
		_, err := repairOn(context.Background(), fsys)
		WantErr(t, err, winnow.ErrVersion)
		image.WantIn(t, fsys, "store")
		for _, readOnly := range []bool{true, false} {
			db, err := openDamaged(fsys, "store", readOnly)
			if err == nil { // tables are opened when they are needed
				WantErr(t, db.Check(context.Background()), winnow.ErrVersion)
				_, err = ScanAll(db.Scan(winnow.Range{}))
				Must(t, db.Close())
			} else {
				wantKept(t, image, fsys)
			}
			if WantErr(t, err, winnow.ErrVersion); !strings.Contains(err.Error(), name) {
				t.Errorf("%s is not named in: %v", name, err)
			}
		}
	}
}

func TestOpenLeavesForeignFilesAlone(t *testing.T) {
	v := newVictim(t)
	foreign := DirImage{
		"000000.sst": []byte("not a table"), "000090.sst": []byte("winnowed"), "000091.log": []byte("12:00 started\n"),
		"20240131.log": []byte("\x00\x00\x00\x01"), "7.sst": v.image[v.image.Names(manifest.TableExt)[0]],
		"000093.sst.bak": {}, "CURRENT": []byte("MANIFEST-000002\n"), "LOCK": []byte("pid 7\n"),
	}
	fsys := v.image.Mount(t)
	foreign.WriteTo(t, fsys, "store")
	Must(t, fsys.Mkdir(filepath.Join("store", "000092.sst")))
	for range 2 {
		db, err := openDamaged(fsys, "store", false)
		Must(t, err)
		Must(t, db.Compact(context.Background(), winnow.Range{}))
		WantWhole(t, db, v.want)
		Must(t, db.Close())
	}
	report, err := repairOn(context.Background(), fsys)
	if Must(t, err); len(report.Losses) > 0 {
		t.Errorf("Repair took foreign files for damage: %v", report.Losses)
	}
	Must(t, fsys.Remove(filepath.Join("store", "000092.sst")))
	after := ReadImage(t, fsys, "store")
	for name, data := range foreign {
		if kept, ok := after[name]; !ok || !bytes.Equal(kept, data) {
			t.Errorf("%s was changed or removed", name)
		}
	}
}

func TestOpenRefusesToReplaceAForeignTemporaryFile(t *testing.T) {
	image := newVictim(t).closed().image
	image[manifest.TempName] = []byte("notes")
	for _, opts := range []*winnow.Options{nil, {MustExist: true}} {
		fsys := image.Mount(t)
		if db, err := TryOpen("store", opts, OnFS(fsys), Stepped); err == nil {
			Must(t, db.Close())
			t.Errorf("Open with %+v succeeded", opts)
		}
		image.WantIn(t, fsys, "store")
	}
}

func TestOpenRefusesAnotherProgramsStore(t *testing.T) {
	text := bytes.Repeat([]byte("somebody else's data "), 20)
	for name, image := range map[string]DirImage{
		"numbered manifest": {"CURRENT": []byte("MANIFEST-000002\n"), "MANIFEST-000002": text, "000003.log": {}, "LOCK": {}},
		"tables alone":      {"000005.sst": text},
		"same manifest":     {"MANIFEST": text, "000001.sst": text, "000001.vlog": text},
		"short manifest":    {"MANIFEST": []byte("README\n")},
		"empty manifest":    {"MANIFEST": {}},
	} {
		for _, opts := range []*winnow.Options{nil, {MustExist: true}, {ReadOnly: true}} {
			fsys := image.Mount(t)
			_, err := TryOpen("store", opts, OnFS(fsys), Stepped)
			WantErr(t, err, winnow.ErrCorrupt)
			after := ReadImage(t, fsys, "store")
			if _, had := image[manifest.LockName]; !had && len(after[manifest.LockName]) == 0 {
				delete(after, manifest.LockName) // it is taken before the manifest is read
			}
			if !maps.EqualFunc(image, after, bytes.Equal) {
				t.Errorf("%s: Open left %q", name, after.Names(""))
			}
		}
	}
}

func TestAStoreIsMadeBesideUnrelatedFiles(t *testing.T) {
	fsys := vfs.NewMem()
	notes := DirImage{"notes.txt": []byte("keep me")}
	notes.WriteTo(t, fsys, "store")
	db := OpenStore(t, "store", Tiny(), OnFS(fsys))
	Must(t, db.Put(Key(1), nil))
	Must(t, db.Close())
	if got := ReadImage(t, fsys, "store")["notes.txt"]; string(got) != "keep me" {
		t.Errorf("notes.txt holds %q", got)
	}
}
