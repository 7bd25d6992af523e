package damage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"regexp"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

var corruptionReport = regexp.MustCompile(`in store.(\S+) at offset \d+: `)

// wantBlame checks that err is an ErrCorrupt that names a damaged file and an offset.
func (d damage) wantBlame(t Tester, err error) {
	t.Helper()
	WantErr(t, err, winnow.ErrCorrupt)
	match := corruptionReport.FindStringSubmatch(err.Error())
	if match == nil || errors.Is(err, winnow.ErrNotFound) {
		t.Fatalf("the error does not say where the damage is: %v", err)
	}
	// A manifest that has lost its end shows by the files that it still names.
	_, named := d.files[match[1]]
	if _, viaManifest := d.files[manifest.FileName]; !named && !viaManifest {
		t.Fatalf("the error blames the wrong file: %v", err)
	}
}

// A judge accepts the right answer, or an error that blames the damage.
type judge struct {
	*testing.T
	damage
	want     Model
	refusals int
}

func (j *judge) refused(err error) bool {
	if err == nil || errors.Is(err, winnow.ErrNotFound) && !errors.Is(err, winnow.ErrCorrupt) {
		return false
	}
	if j.refusals++; j.refusals < 5 || !errors.Is(err, winnow.ErrCorrupt) {
		j.wantBlame(j.T, err)
	}
	return true
}

func (j *judge) answer(call string, k, value []byte, found bool) {
	if e, ok := j.want.Get(k, Epoch); ok != found || found && value != nil && !bytes.Equal(value, e.Value) {
		j.Fatalf("%s(%s) gives %q (found: %v), want %q (found: %v)", call, k, value, found, e.Value, ok)
	}
}

// lookups asks for every stride'th key in each way.
func (j *judge) lookups(r Readable, stride int) {
	var keys [][]byte
	for i := 0; i < victimKeys+5; i += stride {
		k := Key(i)
		if value, err := r.Get(k); !j.refused(err) {
			j.answer("Get", k, value, err == nil)
		}
		switch keys = append(keys, k); len(keys) % 8 {
		case 1:
			if value, err := r.GetAppend(nil, k); !j.refused(err) {
				j.answer("GetAppend", k, value, err == nil)
			}
		case 3:
			if found, err := r.Has(k); !j.refused(err) {
				j.answer("Has", k, nil, found)
			}
		case 5:
			if value, expiry, err := r.GetWithExpiry(k); !j.refused(err) {
				if j.answer("GetWithExpiry", k, value, err == nil); err == nil && !expiry.Equal(j.want[string(k)].Expiry) {
					j.Fatalf("%s expires at %v", k, expiry)
				}
			}
		}
	}
	for keys := range slices.Chunk(keys, 16) {
		if values, err := r.GetMany(keys); !j.refused(err) {
			for i, k := range keys {
				j.answer("GetMany", k, values[i], values[i] != nil)
			}
		}
	}
}

// scans checks that what a scan yields before an error is right too.
func (j *judge) scans(db *winnow.DB) {
	all := j.want.Scan(winnow.Range{}, Epoch)
	for _, rng := range []winnow.Range{{}, {Start: Key(150), End: Key(350)}, winnow.Prefix(Key(120)[:11]), winnow.Prefix(Key(30)[:11])} {
		want := slices.DeleteFunc(slices.Clone(all), func(e winnow.Entry) bool { return !InRange(rng, string(e.Key)) })
		for _, direction := range []winnow.IterOption{{}, winnow.Reverse()} {
			got, err := ScanAll(db.Scan(rng, direction))
			if j.refused(err) {
				WantEntries(j.T, got, want[:min(len(got), len(want))])
			} else {
				WantEntries(j.T, got, want)
			}
			slices.Reverse(want)
		}
	}
}

// conditions makes the writes that read first, all of which should decline.
func (j *judge) conditions(db *winnow.DB) {
	for i := 0; i < victimKeys; i += 13 {
		if _, ok := j.want.Get(Key(i), Epoch); !ok {
			if swapped, err := db.CompareAndSwap(Key(i), nil, nil); !j.refused(err) {
				j.answer("CompareAndSwap", Key(i), nil, swapped)
			}
		} else if stored, err := db.PutIfAbsent(Key(i), nil); !j.refused(err) {
			j.answer("PutIfAbsent", Key(i), nil, !stored)
		}
	}
}

func (j *judge) everything(db *winnow.DB, readOnly bool) {
	if !readOnly {
		txn := db.Begin()
		j.lookups(txn, 11)
		Must(j.T, txn.Rollback())
		j.conditions(db)
		return
	}
	j.lookups(db, 1)
	j.scans(db)
	snapshot := db.NewSnapshot()
	j.lookups(snapshot, 17)
	Must(j.T, snapshot.Close())
	_, err := db.Explain(Key(110))
	j.refused(err)
	j.refused(ErrorOf(db.ExplainRange(winnow.Prefix(Key(110)))))
	if failed := j.refusals > 0; j.refused(db.Backup(context.Background(), io.Discard)) != failed {
		j.Fatalf("Backup and the reads differ on whether the store is whole")
	}
}

func TestDamageGivesTheRightAnswerOrErrCorrupt(t *testing.T) {
	forEachDamage(t, func(t *testing.T, v *victim, d damage) {
		before := allocatedBytes()
		image := d.applyTo(v.image)
		fsys := image.Mount(t)
		for _, readOnly := range []bool{true, false} {
			j := &judge{T: t, damage: d, want: v.want}
			if d.torn != nil {
				j.want = d.torn
			}
			db, err := openDamaged(fsys, "store", readOnly)
			if j.refused(err) {
				wantKept(t, image, fsys)
				continue
			}
			j.everything(db, readOnly)
			if err := db.Check(context.Background()); err != nil || d.torn == nil && !d.spare {
				d.wantBlame(t, err)
			}
			Must(t, db.Close())
		}
		if allocated := allocatedBytes() - before; allocated > 32<<20 {
			t.Fatalf("reading a store of a few KiB allocated %d bytes", allocated)
		}
	})
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// wantKept checks that an Open which failed has left every table and log for Repair.
func wantKept(t Tester, before DirImage, fsys vfs.FS) {
	t.Helper()
	after := ReadImage(t, fsys, "store")
	for _, name := range slices.Concat(before.Names(manifest.TableExt), before.Names(manifest.BlobExt), before.Names(manifest.LogExt)) {
		if data, ok := after[name]; !ok || !bytes.Equal(data, before[name]) {
			t.Fatalf("a failed Open has changed %s", name)
		}
	}
}

// A store that is open knows what it wrote, so no torn-tail rule applies, and what it has
// cached must not hide damage.
func TestCheckFindsDamageDoneWhileTheStoreIsOpen(t *testing.T) {
	v := newVictim(t)
	(&judge{T: t, want: v.want}).everything(v.db, true)
	all := v.damages()
	for _, name := range v.image.Names(manifest.TableExt) {
		all = append(all, damage{what: "extend " + name, files: DirImage{name: append(bytes.Clone(v.image[name]), 0)}})
	}
	for _, d := range all {
		if _, inManifest := d.files[manifest.FileName]; d.spare && inManifest {
			continue
		}
		t.Run(d.what, func(t *testing.T) {
			for name, data := range d.files {
				defer DirImage{name: v.image[name]}.WriteTo(t, v.fsys, "store")
				if (DirImage{name: data}).WriteTo(t, v.fsys, "store"); data == nil {
					Must(t, v.fsys.Remove(filepath.Join("store", name)))
				}
			}
			d.wantBlame(t, v.db.Check(context.Background()))
		})
	}
	Must(t, v.db.Check(context.Background()))
}

func TestCheckNamesEveryDamagedFile(t *testing.T) {
	v := newVictim(t)
	for Step(v.db) { // prepares a spare log
	}
	v.write(0, 200, 1)
	for Step(v.db) {
	}
	image := ReadImage(t, v.fsys, "store")
	delete(image, manifest.LockName)
	if logs := image.Names(manifest.LogExt); len(logs) != 2 || len(image.Regions(t, logs[1])) != 1 {
		t.Fatalf("the logs are %q, want one in use and a spare", logs)
	}
	for name, data := range image {
		image[name] = flipBit(data, 20)
	}
	image.WriteTo(t, v.fsys, "store")
	err := v.db.Check(context.Background())
	WantErr(t, err, winnow.ErrCorrupt)
	for name := range image {
		if strings.Count(err.Error(), name) != 1 {
			t.Errorf("%s is not named once in: %v", name, err)
		}
	}
}

func TestADamagedFilterIsReadWithoutLoggedAndCounted(t *testing.T) {
	v := newVictim(t).closed()
	for _, kind := range []string{"filter", "filter header"} {
		image, tables := maps.Clone(v.image), v.image.Names(manifest.TableExt)
		for _, name := range tables {
			regions := image.Regions(t, name)
			r := regions[slices.IndexFunc(regions, func(r sstable.Region) bool { return r.Kind == kind })]
			image[name] = bytes.Clone(image[name])
			clear(image[name][r.Offset:][:r.Size]) // a filter that would deny every key
		}
		var log bytes.Buffer
		opts := storeOptions()
		opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
		db := OpenStore(t, "store", opts, OnFS(image.Mount(t)), Stepped)
		j := &judge{T: t, want: v.want}
		j.everything(db, true)
		if counted := db.Stats().Filter.Damaged; j.refusals > 0 || counted != int64(len(tables)) {
			t.Errorf("%s: %d reads failed, and %d of %d tables were counted", kind, j.refusals, counted, len(tables))
		}
		for _, name := range tables {
			if strings.Count(log.String(), name) != 1 {
				t.Errorf("%s: %s is not logged once in:\n%s", kind, name, &log)
			}
		}
		WantErr(t, db.Check(context.Background()), winnow.ErrCorrupt)
		Must(t, db.Compact(context.Background(), winnow.Range{}))
		Must(t, db.Check(context.Background()))
	}
}

func TestCompactionFailsAtAnUnreadableBlockAndKeepsItsInputs(t *testing.T) {
	v := newVictim(t).closed()
	for _, name := range v.image.Names(manifest.TableExt) {
		for _, r := range v.image.Regions(t, name) {
			if r.Kind != "data" && r.Kind != "index" {
				continue
			}
			d := damage{files: DirImage{name: flipBit(v.image[name], r.Offset+r.Size/2)}}
			fsys := d.applyTo(v.image).Mount(t)
			db, err := openDamaged(fsys, "store", false)
			Must(t, err)
			d.wantBlame(t, db.Compact(context.Background(), winnow.Range{}))
			Must(t, db.Close())

			// Once the block can be read again, nothing is missing.
			if !bytes.Equal(ReadImage(t, fsys, "store")[name], d.files[name]) {
				t.Fatalf("%s was not kept", name)
			}
			DirImage{name: v.image[name]}.WriteTo(t, fsys, "store")
			db, err = openDamaged(fsys, "store", false)
			Must(t, err)
			WantWhole(t, db, v.want)
			Must(t, db.Close())
		}
	}
}
