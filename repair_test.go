package winnow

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

	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// repairOn repairs the directory "store" of fsys into "repaired".
func repairOn(ctx context.Context, fsys vfs.FS) (RepairReport, error) {
	cfg := func(dir string) engine.Config {
		c := engine.DefaultConfig(fsys, dir)
		c.MemoryBudget, c.MemtableSize = 512<<10, 64<<10
		return c
	}
	return repair(ctx, cfg("store"), cfg("repaired"))
}

func (r RepairReport) covers(k string) bool {
	return slices.ContainsFunc(r.Losses, func(l Loss) bool { return inRange(l.Range, k) })
}

// wantRepaired repairs fsys, and checks every key outside the reported ranges. It returns how
// many of the keys from 0 to n are reported, and how many are in fact wrong.
func wantRepaired(t *testing.T, fsys vfs.FS, want model, n int) (report RepairReport, reported, wrong int) {
	t.Helper()
	report, err := repairOn(context.Background(), fsys)
	must(t, err)
	db, err := openDamaged(fsys, "repaired", true)
	must(t, err)
	defer db.Close()
	entries, err := scanAll(db.Scan(Range{}))
	must(t, errors.Join(err, db.Check(context.Background())))
	stored := int64(0)
	for _, table := range db.Tables() {
		stored += table.Entries
	}
	if report.Keys != stored {
		t.Fatalf("the report counts %d keys, and the store has %d", report.Keys, stored)
	}
	got := model{}
	for _, e := range entries {
		got[string(e.Key)] = e
	}
	for i := range n {
		a, _ := got.get(key(i), damageTime)
		b, _ := want.get(key(i), damageTime)
		covered := report.covers(string(key(i)))
		if delete(got, string(key(i))); covered {
			reported++
		}
		if !sameEntry(a, b) {
			if wrong++; !covered {
				t.Fatalf("%s is %q, want %q, and is in none of %q", key(i), a.Value, b.Value, report.Losses)
			}
		}
	}
	if len(got) > 0 {
		t.Fatalf("keys that were never written: %q", slices.Sorted(maps.Keys(got)))
	}
	return report, reported, wrong
}

func TestRepairKeepsEveryKeyOutsideTheReportedRanges(t *testing.T) {
	forEachDamage(t, func(t *testing.T, v *damageVictim, d damage) {
		image, want := d.applyTo(v.image), v.want
		if d.torn != nil {
			want = d.torn
		}
		fsys := image.mount(t)
		report, reported, wrong := wantRepaired(t, fsys, want, damageKeys)
		image.wantIn(t, fsys, "store")
		for _, loss := range report.Losses {
			wantErr(t, loss.Cause, ErrCorrupt)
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
func (v *damageVictim) blockSpan(d damage) (keys int) {
	regions := v.image.regions(v.t, d.files.names("")[0])
	next := regions[slices.IndexFunc(regions, func(r sstable.Region) bool { return r.Offset > d.region.Offset })]
	span := Range{Start: d.region.Fence}
	if next.Kind == "data" {
		span.End = next.Fence
	}
	for i := range damageKeys {
		if inRange(span, string(key(i))) {
			keys++
		}
	}
	return keys
}

func TestRepairOfAWholeStoreLosesNothing(t *testing.T) {
	for _, v := range []*damageVictim{newDamageVictim(t), newDamageVictim(t).closed()} {
		if report, _, _ := wantRepaired(t, v.image.mount(t), v.want, damageKeys); len(report.Losses) > 0 {
			t.Errorf("losses: %q", report.Losses)
		}
	}
}

const repairLargeKeys = 8000

// repairLargeTable returns a store of one table with several index pages, and under 20 keys a block.
func repairLargeTable(t *testing.T) (image dirImage, table string, want model) {
	fsys, want := vfs.NewMem(), model{}
	db := openStore(t, "store", &Options{MemoryBudget: 16 << 20, Compression: NoCompression}, onFS(fsys), stepped)
	for i := range repairLargeKeys {
		e := Entry{Key: key(i), Value: bytes.Repeat(key(i), 8)}
		must(t, db.Put(e.Key, e.Value))
		want[string(e.Key)] = e
	}
	must(t, db.Close())
	image = readImage(t, fsys, "store")
	return image, image.names(manifest.TableExt)[0], want
}

func TestRepairReportsLittleMoreThanIsLost(t *testing.T) {
	if testing.Short() {
		t.Skip("repairs a large table many times")
	}
	image, table, want := repairLargeTable(t)
	pages := slices.DeleteFunc(image.regions(t, table), func(r sstable.Region) bool { return r.Kind != "index" })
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
		report, reported, wrong := wantRepaired(t, damage{files: dirImage{table: data}}.applyTo(image).mount(t), want, repairLargeKeys)
		if len(report.Losses) != c.losses || reported != wrong || wrong > c.maxKeys {
			t.Errorf("%s: %d keys are lost, and %d reported in %d ranges", name, wrong, reported, len(report.Losses))
		}
	}
}

func TestRepairGoesAroundABadSectorButNotAPassingFault(t *testing.T) {
	image, _, want := repairLargeTable(t)
	sector := faultfs.On("*.sst", faultfs.OpRead).And(func(op faultfs.Op) bool {
		return filepath.Dir(op.Name) == "store" && op.Off <= 400<<10 && op.Off+op.Len > 400<<10
	})
	report, _, wrong := wantRepaired(t, faultfs.Inject(image.mount(t), faultfs.FailAlways(sector, syscall.EIO)), want, repairLargeKeys)
	if len(report.Losses) != 1 || !errors.Is(report.Losses[0].Cause, syscall.EIO) || wrong > 20 {
		t.Errorf("%d keys are lost: %q", wrong, report.Losses)
	}

	fsys := faultfs.Inject(image.mount(t), faultfs.FailAlways(sector, syscall.ENOMEM))
	_, err := repairOn(context.Background(), fsys)
	wantErr(t, err, syscall.ENOMEM)
	_, err = fsys.Stat("repaired")
	if wantErr(t, err, fs.ErrNotExist); fsys.Stats().Descriptors != 0 {
		t.Errorf("%d descriptors are left open", fsys.Stats().Descriptors)
	}
}

func TestRepairFindsTablesThatTheManifestHasForgotten(t *testing.T) {
	v := newDamageVictim(t)
	must(t, v.db.Flush())
	stale := readImage(t, v.fsys, "store")[manifest.FileName]
	must(t, v.db.Compact(context.Background(), Range{}))
	image := readImage(t, v.fsys, "store")
	image[manifest.FileName] = stale
	_, err := openDamaged(image.mount(t), "store", false)
	wantErr(t, err, ErrCorrupt)
	if _, _, wrong := wantRepaired(t, image.mount(t), v.want, damageKeys); wrong > 0 {
		t.Errorf("%d keys are wrong, though a table has them all", wrong)
	}
}

func TestRepairUnderSeveralDamagesAtOnce(t *testing.T) {
	v, random := newDamageVictim(t), rand.New(rand.NewPCG(1, 2))
	tables := v.image.names(manifest.TableExt)
	for range 60 {
		image := maps.Clone(v.image)
		for range 4 {
			name := tables[random.IntN(len(tables))]
			image[name] = flipBit(image[name], random.Int64N(int64(len(image[name]))))
		}
		wantRepaired(t, image.mount(t), v.want, damageKeys)
	}
}

// Repair orders versions by sequence number, which compactions zero and bulk loads shift.
func TestRepairAgreesWithTheStoreWhateverItsHistory(t *testing.T) {
	ctx, seeds := context.Background(), uint64(8)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		v := &damageVictim{t: t, fsys: vfs.NewMem(), rand: rand.New(rand.NewPCG(seed, 7)), want: model{}}
		opts := tiny()
		opts.Now = damageOptions().Now
		v.db = openStore(t, "store", opts, onFS(v.fsys), stepped)
		snapshot := v.db.NewSnapshot()
		for step := range 200 {
			first := v.rand.IntN(damageKeys - 60)
			switch v.rand.IntN(16) {
			case 0:
				v.load(first, first+60, v.rand.IntN(6) == 0)
			case 1:
				must(t, v.db.Compact(ctx, Range{key(first), key(first + 30)}))
			case 2:
				if must(t, snapshot.Close()); v.rand.IntN(2) == 0 {
					snapshot = v.db.NewSnapshot()
				}
			case 3, 4, 5, 6:
				for range 4 {
					v.db.engine.Step()
				}
			default:
				v.write(first, 20, 1+v.rand.IntN(3))
			}
			if step%20 != 19 {
				continue
			}
			image := readImage(t, v.fsys, "store")
			if report, _, _ := wantRepaired(t, image.mount(t), v.want, damageKeys); len(report.Losses) > 0 {
				t.Fatalf("seed %d, step %d: %q", seed, step, report.Losses)
			}
			tables := v.db.Tables()
			name := tables[v.rand.IntN(len(tables))].File
			image[name] = flipBit(image[name], v.rand.Int64N(int64(len(image[name]))))
			wantRepaired(t, image.mount(t), v.want, damageKeys)
		}
	}
}

func TestRepairReportsARecordThatIsWholeButMalformed(t *testing.T) {
	v := newDamageVictim(t)
	fsys, path := v.image.mount(t), filepath.Join("store", v.lastLog)
	start := v.image.regions(t, v.lastLog)[1]
	must(t, fsys.Remove(path))
	log, err := wal.Create(fsys, path, wal.Options{})
	must(t, err)
	for _, record := range [][]byte{v.image[v.lastLog][start.Offset+5 : start.Offset+start.Size], {7}} {
		_, err = log.Append(record)
		must(t, err)
	}
	must(t, log.Close())
	_, err = openDamaged(fsys, "store", true)
	wantErr(t, err, ErrCorrupt)
	if report, _, _ := wantRepaired(t, fsys, v.history[0], damageKeys); len(report.Losses) != 1 {
		t.Errorf("losses: %q", report.Losses)
	}
}

func TestRepairChecksItsDirectories(t *testing.T) {
	ctx, root := context.Background(), t.TempDir()
	src, dst := filepath.Join(root, "src"), filepath.Join(root, "new", "dst")
	_, err := Repair(ctx, src, dst)
	wantErr(t, err, fs.ErrNotExist)
	_, err = Repair(ctx, root, dst)
	wantErr(t, err, fs.ErrNotExist)

	db := openStore(t, src, tiny())
	must(t, db.Put(key(1), key(2)))
	_, err = Repair(ctx, src, dst)
	wantErr(t, err, ErrLocked)
	must(t, db.Close())

	must(t, os.Remove(filepath.Join(src, manifest.LockName)))
	before := readImage(t, vfs.OS, src)
	for _, taken := range []string{src, root} {
		_, err = Repair(ctx, src, taken)
		wantErr(t, err, fs.ErrExist)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err = Repair(cancelled, src, dst)
	wantErr(t, err, context.Canceled)
	wantNoDir(t, filepath.Dir(dst))

	report, err := Repair(ctx, src, dst)
	if must(t, err); report.Keys != 1 || len(report.Losses) > 0 {
		t.Errorf("the report is %+v", report)
	}
	before.wantIn(t, vfs.OS, src)
	wantWhole(t, openStore(t, dst, tiny()), model{string(key(1)): {Key: key(1), Value: key(2)}})
}
