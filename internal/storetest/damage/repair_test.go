package damage

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// repairOn repairs the directory "store" of fsys into "repaired".
func repairOn(ctx context.Context, fsys vfs.FS) (winnow.RepairReport, error) {
	return RepairOn(ctx, fsys, "store", "repaired")
}

func covers(r winnow.RepairReport, k string) bool {
	return slices.ContainsFunc(r.Losses, func(l winnow.Loss) bool { return InRange(l.Range, k) })
}

// wantRepaired repairs fsys, and checks every key outside the reported ranges. It returns how
// many of the keys from 0 to n are reported, and how many are in fact wrong.
func wantRepaired(t *testing.T, fsys vfs.FS, want Model, n int) (report winnow.RepairReport, reported, wrong int) {
	t.Helper()
	report, err := repairOn(context.Background(), fsys)
	Must(t, err)
	db, err := openDamaged(fsys, "repaired", true)
	Must(t, err)
	defer db.Close()
	entries, err := ScanAll(db.Scan(winnow.Range{}))
	Must(t, errors.Join(err, db.Check(context.Background())))
	stored := int64(0)
	for _, table := range db.Tables() {
		stored += table.Entries
	}
	if report.Keys != stored {
		t.Fatalf("the report counts %d keys, and the store has %d", report.Keys, stored)
	}
	got := Model{}
	for _, e := range entries {
		got[string(e.Key)] = e
	}
	for i := range n {
		a, _ := got.Get(Key(i), Epoch)
		b, _ := want.Get(Key(i), Epoch)
		covered := covers(report, string(Key(i)))
		if delete(got, string(Key(i))); covered {
			reported++
		}
		if !SameEntry(a, b) {
			if wrong++; !covered {
				t.Fatalf("%s is %q, want %q, and is in none of %q", Key(i), a.Value, b.Value, report.Losses)
			}
		}
	}
	if len(got) > 0 {
		t.Fatalf("keys that were never written: %q", slices.Sorted(maps.Keys(got)))
	}
	return report, reported, wrong
}

func TestRepairKeepsEveryKeyOutsideTheReportedRanges(t *testing.T) {
	forEachDamage(t, func(t *testing.T, v *victim, d damage) {
		image := d.applyTo(v.image)
		want := v.want
		if d.torn != nil {
			want = d.torn
		}
		fsys := image.Mount(t)
		report, reported, wrong := wantRepaired(t, fsys, want, victimKeys)
		image.WantIn(t, fsys, "store")
		for _, loss := range report.Losses {
			WantErr(t, loss.Cause, winnow.ErrCorrupt)
		}
		if len(report.Losses) > 0 {
			d.wantBlame(t, report.Losses[0].Cause)
		}
		_, inManifest := d.files[manifest.FileName]
		switch kind := d.region.Kind; {
		case kind == "magic" || kind == "padding" || kind == "filter" || kind == "filter header" || d.torn != nil || d.spare:
			if len(report.Losses) > 0 {
				t.Errorf("nothing is lost, but the report says %q", report.Losses)
			}
		case kind == "data":
			if len(report.Losses) != 1 || reported > v.blockSpan(d) {
				t.Errorf("one block of %d keys is lost, but %d are reported: %q", v.blockSpan(d), reported, report.Losses)
			}
		case inManifest: // the place of the bulk load is all that only the manifest knows
			if wrong > 40 {
				t.Errorf("%d keys are wrong, though all tables and logs are whole", wrong)
			}
		case kind == "record":
			if wrong > 60 {
				t.Errorf("%d keys are wrong, though one batch is lost", wrong)
			}
		}
	})
}

// blockSpan returns how many keys lie between the fences around the damaged block.
func (v *victim) blockSpan(d damage) (keys int) {
	regions := v.image.Regions(v.t, d.files.Names("")[0])
	next := regions[slices.IndexFunc(regions, func(r sstable.Region) bool { return r.Offset > d.region.Offset })]
	span := winnow.Range{Start: d.region.Fence}
	if next.Kind == "data" {
		span.End = next.Fence
	}
	for i := range victimKeys {
		if InRange(span, string(Key(i))) {
			keys++
		}
	}
	return keys
}

func TestRepairOfAWholeStoreLosesNothing(t *testing.T) {
	for _, v := range []*victim{newVictim(t), newVictim(t).closed()} {
		if report, _, _ := wantRepaired(t, v.image.Mount(t), v.want, victimKeys); len(report.Losses) > 0 {
			t.Errorf("losses: %q", report.Losses)
		}
	}
}

func TestRepairReportsLittleMoreThanIsLost(t *testing.T) {
	if testing.Short() {
		t.Skip("repairs a large table many times")
	}
	image, table, want := LargeTable(t)
	pages := slices.DeleteFunc(image.Regions(t, table), func(r sstable.Region) bool { return r.Kind != "index" })
	for name, c := range map[string]struct {
		holes           [][2]int64
		losses, maxKeys int
	}{
		"first block":      {[][2]int64{{20, 1}}, 1, 20},
		"last block":       {[][2]int64{{pages[0].Offset - 20, 1}}, 1, 20},
		"64 KiB":           {[][2]int64{{240 << 10, 64 << 10}}, 1, 700},
		"three places":     {[][2]int64{{50 << 10, 8}, {300 << 10, 8}, {600 << 10, 8}}, 3, 120},
		"first index page": {[][2]int64{{pages[0].Offset, 64}}, 1, 128 * 20},
		"inner index page": {[][2]int64{{pages[1].Offset, 64}, {20, 1}}, 2, 129 * 20},
		"last index page":  {[][2]int64{{pages[len(pages)-1].Offset, 64}}, 1, 128 * 20},
	} {
		data := bytes.Clone(image[table])
		for _, hole := range c.holes {
			copy(data[hole[0]:], bytes.Repeat([]byte{0xEE}, int(hole[1])))
		}
		report, reported, wrong := wantRepaired(t, damage{files: DirImage{table: data}}.applyTo(image).Mount(t), want, LargeTableKeys)
		if len(report.Losses) != c.losses || reported != wrong || wrong > c.maxKeys {
			t.Errorf("%s: %d keys are lost, and %d reported in %d ranges", name, wrong, reported, len(report.Losses))
		}
	}
}

func TestRepairGoesAroundABadSectorButNotAPassingFault(t *testing.T) {
	image, _, want := LargeTable(t)
	sector := faultfs.On("*.sst", faultfs.OpRead).And(func(op faultfs.Op) bool {
		return filepath.Dir(op.Name) == "store" && op.Off <= 400<<10 && op.Off+op.Len > 400<<10
	})
	report, _, wrong := wantRepaired(t, faultfs.Inject(image.Mount(t), faultfs.FailAlways(sector, syscall.EIO)), want, LargeTableKeys)
	if len(report.Losses) != 1 || !errors.Is(report.Losses[0].Cause, syscall.EIO) || wrong > 20 {
		t.Errorf("%d keys are lost: %q", wrong, report.Losses)
	}

	fsys := faultfs.Inject(image.Mount(t), faultfs.FailAlways(sector, syscall.ENOMEM))
	_, err := repairOn(context.Background(), fsys)
	WantErr(t, err, syscall.ENOMEM)
	_, err = fsys.Stat("repaired")
	if WantErr(t, err, fs.ErrNotExist); fsys.Stats().Descriptors != 0 {
		t.Errorf("%d descriptors are left open", fsys.Stats().Descriptors)
	}
}

func TestRepairFindsTablesThatTheManifestHasForgotten(t *testing.T) {
	v := newVictim(t)
	Must(t, v.db.Flush())
	stale := ReadImage(t, v.fsys, "store")[manifest.FileName]
	Must(t, v.db.Compact(context.Background(), winnow.Range{}))
	image := ReadImage(t, v.fsys, "store")
	image[manifest.FileName] = stale
	_, err := openDamaged(image.Mount(t), "store", false)
	WantErr(t, err, winnow.ErrCorrupt)
	if _, _, wrong := wantRepaired(t, image.Mount(t), v.want, victimKeys); wrong > 0 {
		t.Errorf("%d keys are wrong, though a table has them all", wrong)
	}
}

func TestRepairUnderSeveralDamagesAtOnce(t *testing.T) {
	v := newVictim(t)
	random := rand.New(rand.NewPCG(1, 2))
	tables := v.image.Names(manifest.TableExt)
	for range 60 {
		image := maps.Clone(v.image)
		for range 4 {
			name := tables[random.IntN(len(tables))]
			image[name] = flipBit(image[name], random.Int64N(int64(len(image[name]))))
		}
		wantRepaired(t, image.Mount(t), v.want, victimKeys)
	}
}

// Repair orders versions by sequence number, which compactions zero and bulk loads shift.
func TestRepairAgreesWithTheStoreWhateverItsHistory(t *testing.T) {
	ctx := context.Background()
	seeds := uint64(8)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		v := &victim{t: t, fsys: vfs.NewMem(), rand: rand.New(rand.NewPCG(seed, 7)), want: Model{}}
		opts := Tiny()
		opts.Now = storeOptions().Now
		v.db = OpenStore(t, "store", opts, OnFS(v.fsys), Stepped)
		snapshot := v.db.NewSnapshot()
		for step := range 200 {
			first := v.rand.IntN(victimKeys - 60)
			switch v.rand.IntN(16) {
			case 0:
				v.load(first, first+60, v.rand.IntN(6) == 0)
			case 1:
				Must(t, v.db.Compact(ctx, winnow.Range{Start: Key(first), End: Key(first + 30)}))
			case 2:
				if Must(t, snapshot.Close()); v.rand.IntN(2) == 0 {
					snapshot = v.db.NewSnapshot()
				}
			case 3, 4, 5, 6:
				for range 4 {
					Step(v.db)
				}
			default:
				v.write(first, 20, 1+v.rand.IntN(3))
			}
			if step%20 != 19 {
				continue
			}
			image := ReadImage(t, v.fsys, "store")
			if report, _, _ := wantRepaired(t, image.Mount(t), v.want, victimKeys); len(report.Losses) > 0 {
				t.Fatalf("seed %d, step %d: %q", seed, step, report.Losses)
			}
			tables := v.db.Tables()
			name := tables[v.rand.IntN(len(tables))].File
			image[name] = flipBit(image[name], v.rand.Int64N(int64(len(image[name]))))
			wantRepaired(t, image.Mount(t), v.want, victimKeys)
		}
	}
}

func TestRepairReportsARecordThatIsWholeButMalformed(t *testing.T) {
	v := newVictim(t)
	fsys := v.image.Mount(t)
	path := filepath.Join("store", v.lastLog)
	start := v.image.Regions(t, v.lastLog)[1]
	Must(t, fsys.Remove(path))
	log, err := wal.Create(fsys, path, wal.Options{})
	Must(t, err)
	for _, record := range [][]byte{v.image[v.lastLog][start.Offset+5 : start.Offset+start.Size], {7}} {
		_, err = log.Append(record)
		Must(t, err)
	}
	Must(t, log.Close())
	_, err = openDamaged(fsys, "store", true)
	WantErr(t, err, winnow.ErrCorrupt)
	if report, _, _ := wantRepaired(t, fsys, v.history[0], victimKeys); len(report.Losses) != 1 {
		t.Errorf("losses: %q", report.Losses)
	}
}

func TestRepairChecksItsDirectories(t *testing.T) {
	ctx := context.Background()
	root := t.TempDir()
	src, dst := filepath.Join(root, "src"), filepath.Join(root, "new", "dst")
	_, err := winnow.Repair(ctx, src, dst)
	WantErr(t, err, fs.ErrNotExist)
	_, err = winnow.Repair(ctx, root, dst)
	WantErr(t, err, fs.ErrNotExist)

	db := OpenStore(t, src, Tiny())
	Must(t, db.Put(Key(1), Key(2)))
	_, err = winnow.Repair(ctx, src, dst)
	WantErr(t, err, winnow.ErrLocked)
	Must(t, db.Close())

	Must(t, os.Remove(filepath.Join(src, manifest.LockName)))
	before := ReadImage(t, vfs.OS, src)
	_, err = winnow.Repair(ctx, src, src)
	WantErr(t, err, fs.ErrExist)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err = winnow.Repair(cancelled, src, dst)
	WantErr(t, err, context.Canceled)
	wantNoDir(t, filepath.Dir(dst))

	report, err := winnow.Repair(ctx, src, dst)
	if Must(t, err); report.Keys != 1 || len(report.Losses) > 0 {
		t.Errorf("the report is %+v", report)
	}
	before.WantIn(t, vfs.OS, src)
	WantWhole(t, OpenStore(t, dst, Tiny()), Model{string(Key(1)): {Key: Key(1), Value: Key(2)}})
}
