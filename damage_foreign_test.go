package winnow

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// withNextVersion returns a table or a log as the next format would stamp it.
func withNextVersion(name string, data []byte) []byte {
	data = bytes.Clone(data)
	sealed, versionAt := data[:32], 8
	if filepath.Ext(name) == manifest.TableExt {
		sealed, versionAt = data[len(data)-28:len(data)-8], 12
	}
	binary.LittleEndian.PutUint32(sealed[versionAt:], base.FormatVersion+1)
	binary.LittleEndian.PutUint32(sealed[len(sealed)-4:], base.Checksum(0, sealed[:len(sealed)-4]))
	return data
}

func TestANewerFormatInAnyFileGivesErrVersion(t *testing.T) {
	v := newDamageVictim(t)
	for _, name := range v.image.names("") {
		if name == manifest.LockName {
			continue
		}
		image := damage{files: dirImage{name: withNextVersion(name, v.image[name])}}.applyTo(v.image)
		fsys := image.mount(t)
		_, err := repairOn(context.Background(), fsys)
		wantErr(t, err, ErrVersion)
		image.wantIn(t, fsys, "store")
		for _, readOnly := range []bool{true, false} {
			db, err := openDamaged(fsys, "store", readOnly)
			if err == nil { // tables are opened when they are needed
				wantErr(t, db.Check(context.Background()), ErrVersion)
				_, err = scanAll(db.Scan(Range{}))
				must(t, db.Close())
			} else {
				wantKept(t, image, fsys)
			}
			if wantErr(t, err, ErrVersion); !strings.Contains(err.Error(), name) {
				t.Errorf("%s is not named in: %v", name, err)
			}
		}
	}
}

func TestOpenLeavesForeignFilesAlone(t *testing.T) {
	v := newDamageVictim(t)
	foreign := dirImage{
		"000000.sst": []byte("not a table"), "000090.sst": []byte("winnowed"), "000091.log": []byte("12:00 started\n"),
		"20240131.log": []byte("\x00\x00\x00\x01"), "7.sst": v.image[v.image.names(manifest.TableExt)[0]],
		"000093.sst.bak": {}, "CURRENT": []byte("MANIFEST-000002\n"), "LOCK": []byte("pid 7\n"),
	}
	fsys := v.image.mount(t)
	foreign.writeTo(t, fsys, "store")
	must(t, fsys.Mkdir(filepath.Join("store", "000092.sst")))
	for range 2 {
		db, err := openDamaged(fsys, "store", false)
		must(t, err)
		must(t, db.Compact(context.Background(), Range{}))
		wantWhole(t, db, v.want)
		must(t, db.Close())
	}
	report, err := repairOn(context.Background(), fsys)
	if must(t, err); len(report.Losses) > 0 {
		t.Errorf("Repair took foreign files for damage: %v", report.Losses)
	}
	must(t, fsys.Remove(filepath.Join("store", "000092.sst")))
	after := readImage(t, fsys, "store")
	for name, data := range foreign {
		if kept, ok := after[name]; !ok || !bytes.Equal(kept, data) {
			t.Errorf("%s was changed or removed", name)
		}
	}
}

func TestOpenRefusesToReplaceAForeignTemporaryFile(t *testing.T) {
	image := newDamageVictim(t).closed().image
	image[manifest.TempName] = []byte("notes")
	for _, opts := range []*Options{nil, {MustExist: true}} {
		fsys := image.mount(t)
		if db, err := tryOpen("store", opts, onFS(fsys), stepped); err == nil {
			must(t, db.Close())
			t.Errorf("Open with %+v succeeded", opts)
		}
		image.wantIn(t, fsys, "store")
	}
}

func TestOpenRefusesAnotherProgramsStore(t *testing.T) {
	text := bytes.Repeat([]byte("somebody else's data "), 20)
	for name, image := range map[string]dirImage{
		"numbered manifest": {"CURRENT": []byte("MANIFEST-000002\n"), "MANIFEST-000002": text, "000003.log": {}, "LOCK": {}},
		"tables alone":      {"000005.sst": text},
		"same manifest":     {"MANIFEST": text, "000001.sst": text, "000001.vlog": text},
		"short manifest":    {"MANIFEST": []byte("README\n")},
		"empty manifest":    {"MANIFEST": {}},
	} {
		for _, opts := range []*Options{nil, {MustExist: true}, {ReadOnly: true}} {
			fsys := image.mount(t)
			_, err := tryOpen("store", opts, onFS(fsys), stepped)
			wantErr(t, err, ErrCorrupt)
			after := readImage(t, fsys, "store")
			if _, had := image[manifest.LockName]; !had && len(after[manifest.LockName]) == 0 {
				delete(after, manifest.LockName) // it is taken before the manifest is read
			}
			if !maps.EqualFunc(image, after, bytes.Equal) {
				t.Errorf("%s: Open left %q", name, after.names(""))
			}
		}
	}
}

func TestAStoreIsMadeBesideUnrelatedFiles(t *testing.T) {
	fsys, notes := vfs.NewMem(), dirImage{"notes.txt": []byte("keep me")}
	notes.writeTo(t, fsys, "store")
	db := openStore(t, "store", tiny(), onFS(fsys))
	must(t, db.Put(key(1), nil))
	must(t, db.Close())
	if got := readImage(t, fsys, "store")["notes.txt"]; string(got) != "keep me" {
		t.Errorf("notes.txt holds %q", got)
	}
}
