package winnow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/engine"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// A dirImage is the files of a directory, by name.
type dirImage map[string][]byte

func readImage(t tester, fsys vfs.FS, dir string) dirImage {
	t.Helper()
	names, err := fsys.List(dir)
	must(t, err)
	im := dirImage{}
	for _, name := range names {
		file, err := fsys.Open(filepath.Join(dir, name))
		must(t, err)
		size, err := file.Size()
		must(t, err)
		im[name] = make([]byte, size)
		_, err = io.ReadFull(io.NewSectionReader(file, 0, size), im[name])
		must(t, errors.Join(err, file.Close()))
	}
	return im
}

// writeTo adds the files to dir, in place of any with the same names.
func (im dirImage) writeTo(t tester, fsys vfs.FS, dir string) {
	t.Helper()
	must(t, vfs.MkdirAll(fsys, dir))
	for name, data := range im {
		_ = fsys.Remove(filepath.Join(dir, name))
		file, err := fsys.Create(filepath.Join(dir, name))
		must(t, err)
		_, err = file.WriteAt(data, 0)
		must(t, errors.Join(err, file.Close()))
	}
}

// mount returns a file system that has the files in the directory "store".
func (im dirImage) mount(t tester) vfs.FS {
	fsys := vfs.NewMem()
	im.writeTo(t, fsys, "store")
	return fsys
}

// names returns the sorted names that end in ext.
func (im dirImage) names(ext string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(im)), func(name string) bool { return !strings.HasSuffix(name, ext) })
}

// wantIn checks that dir holds these files and no others.
func (im dirImage) wantIn(t tester, fsys vfs.FS, dir string) {
	t.Helper()
	if now := readImage(t, fsys, dir); !maps.EqualFunc(im, now, bytes.Equal) {
		t.Fatalf("%s has changed: it held %q, and holds %q", dir, im.names(""), now.names(""))
	}
}

// regions returns the parts of a table or a log. Those of a log are its header and then
// each record, with any marker that follows it.
func (im dirImage) regions(t tester, name string) (regions []sstable.Region) {
	t.Helper()
	fsys, path := dirImage{name: im[name]}.mount(t), filepath.Join("store", name)
	if filepath.Ext(name) == manifest.TableExt {
		c := cache.New(1 << 20)
		defer c.Close()
		r, err := sstable.Open(cache.NewFiles(fsys, 1).File(path, int64(len(im[name]))), c, sstable.ReaderOptions{Unmapped: true})
		must(t, err)
		regions, err = r.Layout()
		must(t, err)
		return regions
	}
	file, err := fsys.Open(path)
	must(t, err)
	r, err := wal.NewReader(file, path)
	must(t, err)
	for region := (sstable.Region{Kind: "header"}); err == nil; region = (sstable.Region{Kind: "record", Offset: r.Offset()}) {
		_, err = r.Next()
		region.Size = r.Offset() - region.Offset
		regions = append(regions, region)
	}
	wantErr(t, err, io.EOF)
	return regions
}

func wantNoDir(t tester, dir string) {
	t.Helper()
	_, err := os.Stat(dir)
	wantErr(t, err, os.ErrNotExist)
}

const damageKeys = 400

var damageTime = time.UnixMilli(1e12)

func damageOptions() *Options {
	return &Options{
		MemoryBudget: 512 << 10, MemtableSize: 64 << 10, Now: func() time.Time { return damageTime },
		Filter: FilterOptions{Prefix: FixedPrefix(11)},
	}
}

func openDamaged(fsys vfs.FS, dir string, readOnly bool) (*DB, error) {
	opts := damageOptions()
	opts.ReadOnly = readOnly
	return tryOpen(dir, opts, onFS(fsys), stepped, func(c *engine.Config) { c.ManifestRoom = 2 << 10 })
}

// A damageVictim is a store with every kind of file and entry, and what it should hold.
type damageVictim struct {
	t    tester
	db   *DB
	fsys vfs.FS
	rand *rand.Rand
	want model

	image dirImage
	// For a killed store: its last log in use, the content after each of that log's
	// records, and how many of them were synced.
	lastLog string
	history []model
	synced  int
}

func (v *damageVictim) value() []byte {
	return fmt.Appendf(nil, "%016x%016x%s", v.rand.Uint64(), v.rand.Uint64(), "winnowwinnowwinnowwinnow")
}

// write commits one batch that changes n keys from first on, at the given stride.
func (v *damageVictim) write(first, n, stride int) {
	var b Batch
	for i := first; i < first+n*stride; i += stride {
		switch v.rand.IntN(12) {
		case 0:
			b.Delete(key(i))
		case 1:
			b.DeleteRange(Range{key(i), key(i + 3)})
		case 2:
			b.Put(key(i), v.value(), WithExpiry(damageTime.Add(time.Duration(v.rand.IntN(4)-1)*time.Hour)))
		default:
			b.Put(key(i), v.value())
		}
	}
	must(v.t, v.db.Write(&b))
	for op := range b.All() {
		v.want.apply(op, damageTime)
	}
}

// load bulk-loads every fifth key from first to end.
func (v *damageVictim) load(first, end int, replaceAll bool) {
	loader := v.db.NewLoader(LoadOption{replaceAll: replaceAll})
	if replaceAll {
		clear(v.want)
	}
	for i := first; i < end; i += 5 {
		value := v.value()
		must(v.t, loader.Put(key(i), value))
		v.want.apply(Op{Kind: OpPut, Key: key(i), Value: value}, damageTime)
	}
	must(v.t, loader.Commit(context.Background()))
}

// newDamageVictim returns an open store that has tables on several levels, a bulk load, a
// frozen memtable, and a log with a synced and an unsynced part.
func newDamageVictim(t tester) *damageVictim {
	v := &damageVictim{t: t, fsys: vfs.NewMem(), rand: rand.New(rand.NewPCG(3, 5)), want: model{}}
	var err error
	v.db, err = openDamaged(v.fsys, "store", false)
	must(t, err)
	t.Cleanup(func() { _ = v.db.Close() })
	v.write(0, damageKeys/2, 1)
	must(t, v.db.Flush())
	v.write(damageKeys/2, damageKeys/2, 1)
	must(t, v.db.Compact(context.Background(), Range{}))

	v.write(20, 40, 3)
	snapshot := v.db.NewSnapshot()
	v.write(20, 30, 6)
	must(t, errors.Join(v.db.Flush(), snapshot.Close()))

	v.load(100, 300, false)

	// Nothing is flushed meanwhile, so the batch that starts a second log stays in it alone.
	var before model
	for i := 0; len(readImage(t, v.fsys, "store").names(manifest.LogExt)) < 2; i++ {
		before = maps.Clone(v.want)
		v.write(300+i%2, 45, 2)
	}
	v.lastLog = readImage(t, v.fsys, "store").names(manifest.LogExt)[1]
	v.history = []model{before, before, maps.Clone(v.want)} // the header, the start and a batch
	for i := range 8 {
		v.write(i*45, 4, 7)
		if v.history = append(v.history, maps.Clone(v.want)); i == 1 || i == 4 {
			must(t, v.db.Sync())
			v.synced = len(v.history)
		}
	}
	v.image = readImage(t, v.fsys, "store")
	return v
}

// closed returns the victim after a clean Close.
func (v *damageVictim) closed() *damageVictim {
	must(v.t, v.db.Close())
	v.image, v.lastLog = readImage(v.t, v.fsys, "store"), ""
	return v
}

// A damage is one thing that happens to a store's files.
type damage struct {
	what   string
	files  dirImage // the new content; nil to remove a file
	region sstable.Region
	// torn is the content that the torn-tail rule allows, if it applies.
	torn model
	// spare means that no byte was hit that recovery needs.
	spare bool
}

func (d damage) applyTo(im dirImage) dirImage {
	im = maps.Clone(im)
	maps.Copy(im, d.files)
	maps.DeleteFunc(im, func(_ string, data []byte) bool { return data == nil })
	return im
}

func flipBit(data []byte, at int64) []byte {
	data = bytes.Clone(data)
	data[at] ^= 1 << (at % 8)
	return data
}

// damages lists what can happen to each file, and swaps of files.
func (v *damageVictim) damages() (all []damage) {
	for _, name := range v.image.names("") {
		if name != manifest.LockName {
			all = append(append(all, v.flips(name)...), v.mutilations(name)...)
		}
	}
	for _, ext := range []string{manifest.TableExt, manifest.LogExt} {
		for names := v.image.names(ext); len(names) > 1; names = names[1:] {
			a, b := names[0], names[1]
			all = append(all, damage{what: "swap " + a + " " + b, files: dirImage{a: v.image[b], b: v.image[a]}})
		}
	}
	return all
}

const logMarkerSize = 21

func (v *damageVictim) flips(name string) (all []damage) {
	regions := v.image.regions(v.t, name)
	for i, r := range regions {
		places := []int64{0, min(4, r.Size-1), r.Size / 2, r.Size - 1} // a record's length is at 4
		if testing.Short() {
			places = places[i%4:][:1]
		}
		for _, at := range slices.Compact(places) {
			d := damage{what: fmt.Sprintf("flip %s %s at %d", name, r.Kind, r.Offset+at), region: r}
			d.files = dirImage{name: flipBit(v.image[name], r.Offset+at)}
			inMarker := at >= r.Size-logMarkerSize
			switch {
			case name == v.lastLog && i >= v.synced:
				d.torn = v.history[i-1]
			case name == v.lastLog && i == v.synced-1 && inMarker:
				d.torn = v.history[i]
			case filepath.Ext(name) != manifest.TableExt && i == len(regions)-1:
				d.spare = inMarker
			}
			all = append(all, d)
		}
	}
	return all
}

func (v *damageVictim) mutilations(name string) []damage {
	data, regions := v.image[name], v.image.regions(v.t, name)
	all := []damage{{what: "remove " + name, files: dirImage{name: nil}}}
	last := regions[len(regions)-1]
	for _, at := range []int64{0, 10, regions[len(regions)/2].Offset + 1, last.Offset, last.Offset + 6} {
		cut := damage{what: fmt.Sprintf("cut %s at %d", name, at), files: dirImage{name: data[:at]}}
		zeroed := damage{what: fmt.Sprintf("zero %s from %d", name, at)}
		zeroed.files = dirImage{name: slices.Concat(data[:at], make([]byte, int64(len(data))-at))}
		if name == v.lastLog { // its markers go too
			whole := slices.IndexFunc(regions, func(r sstable.Region) bool { return r.Offset+r.Size > at })
			cut.torn = v.history[max(whole-1, 0)]
			if at == 0 || whole > 0 { // or else it is a damaged header
				zeroed.torn = cut.torn
			}
		}
		all = append(all, cut, zeroed)
	}
	return all
}

// forEachDamage runs check on every damage to a closed and to a killed store.
func forEachDamage(t *testing.T, check func(*testing.T, *damageVictim, damage)) {
	for state, v := range map[string]*damageVictim{"closed": newDamageVictim(t).closed(), "killed": newDamageVictim(t)} {
		for i, d := range v.damages() {
			if !testing.Short() || i%3 == 0 {
				t.Run(state+"/"+d.what, func(t *testing.T) { check(t, v, d) })
			}
		}
	}
}
