package damage

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

const countedKeys = 40

var countedKeyspaces = []string{"", "a", "b"}

// countedStore returns a store that was killed, in which each key of each keyspace counts to 111: in
// the last level, in level 0 and in the log. An earlier "b" was dropped.
func countedStore(t *testing.T) (image DirImage, backup []byte) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{Merge: winnow.SumInt64(), Sync: true}, OnFS(fsys), Stepped, ManifestRoom(300))
	Must(t, errors.Join(KeyspaceOf(t, db, "b", nil).Put(Key(countedKeys), nil), db.Flush(), db.DropKeyspace("b")))
	for _, n := range []int{100, 10, 1} {
		Must(t, errors.Join(db.Flush(), db.WaitForCompaction(t.Context())))
		var b winnow.Batch
		for _, name := range countedKeyspaces {
			var k *winnow.Keyspace
			if name != "" {
				k = KeyspaceOf(t, db, name, winnow.SumInt64())
			}
			for i := range countedKeys {
				b.In(k).Merge(Key(i), Int64(n))
			}
		}
		Must(t, db.Write(&b))
	}
	Must(t, db.Put(Key(0)[:1], nil)) // its marker vouches for the batch
	return ReadImage(t, fsys, "store"), BackupOf(t, db)
}

// miscounted returns the keys, by keyspace, that do not count to 111, and the errors that it met.
func miscounted(db *winnow.DB) (wrong map[string][]string, errs []error) {
	wrong = map[string][]string{}
	for _, name := range countedKeyspaces {
		k, err := db.Keyspace(name, nil)
		for i := range countedKeys + 1 {
			var value, want []byte
			readErr := err
			if err == nil {
				value, readErr = k.Get(Key(i))
			}
			if i < countedKeys {
				want = Int64(111)
			}
			if readErr != nil && !errors.Is(readErr, winnow.ErrNotFound) {
				errs = append(errs, readErr)
			} else if !bytes.Equal(value, want) {
				wrong[name] = append(wrong[name], string(Key(i)))
			}
		}
	}
	return wrong, errs
}

func TestDamageNeverChangesAMergedValue(t *testing.T) {
	SkipUnderRace(t)
	whole, _ := countedStore(t)
	for _, name := range whole.Names("") {
		used := len(bytes.TrimRight(whole[name], "\x00"))
		for at := 0; at < used; at += 1 + used/Sized(40, 8) {
			image := maps.Clone(whole)
			image[name] = flipBit(whole[name], int64(at))
			fsys := image.Mount(t)
			if db, err := openDamaged(fsys, "store", true); err == nil {
				wrong, errs := miscounted(db)
				if len(wrong) > 0 || slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, winnow.ErrCorrupt) }) {
					t.Errorf("%s at %d: wrong values %q, and errors %v", name, at, wrong, errs)
				}
				Must(t, db.Close())
			} else if !errors.Is(err, winnow.ErrVersion) {
				WantErr(t, err, winnow.ErrCorrupt)
			}
			wantCountsRepaired(t, fsys)
		}
	}
}

// wantCountsRepaired checks that each key outside the losses is right, and returns how many are not.
func wantCountsRepaired(t *testing.T, fsys vfs.FS) (lost int) {
	t.Helper()
	report, err := repairOn(t.Context(), fsys)
	Must(t, err)
	db := OpenStore(t, "repaired", &winnow.Options{ReadOnly: true}, OnFS(fsys))
	wrong, errs := miscounted(db)
	Must(t, errors.Join(errs...))
	for name, keys := range wrong {
		for _, key := range keys {
			if lost++; !slices.ContainsFunc(report.Losses, func(l winnow.Loss) bool {
				return InRange(l.Range, key) && (l.Keyspace == name || l.Keyspace == "" && l.Range.End == nil)
			}) {
				t.Fatalf("%s of %q is wrong, and in none of %q", key, name, report.Losses)
			}
		}
	}
	return lost
}

func TestTablesAloneNameTheirKeyspaceAndOperator(t *testing.T) {
	image, _ := countedStore(t)
	delete(image, manifest.FileName)
	if lost := wantCountsRepaired(t, image.Mount(t)); lost > 0 {
		t.Errorf("%d keys are wrong, though all tables and logs are whole", lost)
	}
}

func TestRepairNamesAKeyspaceThatOnlyALogKnows(t *testing.T) {
	var fsys vfs.FS = vfs.NewMem()
	Must(t, KeyspaceOf(t, OpenStore(t, "store", nil, OnFS(fsys), Stepped), "new", nil).Put(nil, []byte("kept")))
	image := ReadImage(t, fsys, "store")
	delete(image, manifest.FileName)
	fsys = image.Mount(t)
	report, err := repairOn(t.Context(), fsys)
	Must(t, err)
	name := report.Losses[len(report.Losses)-1].Keyspace
	WantValue(t, KeyspaceOf(t, OpenStore(t, "repaired", nil, OnFS(fsys), Stepped), name, nil), nil, "kept")
}

func TestABackupWithKeyspacesIsWholeOrRefused(t *testing.T) {
	_, backup := countedStore(t)
	for at := 0; at < len(backup); at += 7 {
		for _, damaged := range [][]byte{backup[:at], flipBit(backup, int64(at))} {
			WantErr(t, RestoreOn(t.Context(), vfs.NewMem(), "store", nil, bytes.NewReader(damaged)), winnow.ErrCorrupt)
		}
	}
	fsys := vfs.NewMem()
	Must(t, RestoreOn(t.Context(), fsys, "store", nil, bytes.NewReader(backup)))
	if wrong, errs := miscounted(OpenStore(t, "store", nil, OnFS(fsys), Stepped)); len(wrong)+len(errs) > 0 {
		t.Errorf("wrong values %q, and errors %v", wrong, errs)
	}
}
