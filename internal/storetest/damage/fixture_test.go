package damage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/manifest"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
)

func wantNoDir(t Tester, dir string) {
	t.Helper()
	_, err := os.Stat(dir)
	WantErr(t, err, os.ErrNotExist)
}

const victimKeys = 400

func storeOptions() *winnow.Options {
	return &winnow.Options{
		MemoryBudget: 512 << 10, MemtableSize: 64 << 10, Now: func() time.Time { return Epoch },
		Filter: winnow.FilterOptions{Prefix: winnow.FixedPrefix(11)},
	}
}

func openDamaged(fsys vfs.FS, dir string, readOnly bool) (*winnow.DB, error) {
	opts := storeOptions()
	opts.ReadOnly = readOnly
	return TryOpen(dir, opts, OnFS(fsys), Stepped, ManifestRoom(2<<10))
}

// A victim is a store with every kind of file and entry, and what it should hold.
type victim struct {
	t    Tester
	db   *winnow.DB
	fsys vfs.FS
	rand *rand.Rand
	want Model

	image DirImage
	// For a killed store: its last log in use, the content after each of that log's
	// records, and how many of them were synced.
	lastLog string
	history []Model
	synced  int
}

func (v *victim) value() []byte {
	return fmt.Appendf(nil, "%016x%016x%s", v.rand.Uint64(), v.rand.Uint64(), "winnowwinnowwinnowwinnow")
}

// write commits one batch that changes n keys from first on, at the given stride.
func (v *victim) write(first, n, stride int) {
	var b winnow.Batch
	for i := first; i < first+n*stride; i += stride {
		switch v.rand.IntN(12) {
		case 0:
			b.Delete(Key(i))
		case 1:
			b.DeleteRange(winnow.Range{Start: Key(i), End: Key(i + 3)})
		case 2:
			b.Put(Key(i), v.value(), winnow.WithExpiry(Epoch.Add(time.Duration(v.rand.IntN(4)-1)*time.Hour)))
		default:
			b.Put(Key(i), v.value())
		}
	}
	Must(v.t, v.db.Write(&b))
	for op := range b.All() {
		v.want.Apply(op, Epoch)
	}
}

// load bulk-loads every fifth key from first to end.
func (v *victim) load(first, end int, replaceAll bool) {
	var opts []winnow.LoadOption
	if replaceAll {
		opts = append(opts, winnow.ReplaceAll())
	}
	loader := v.db.NewLoader(opts...)
	if replaceAll {
		clear(v.want)
	}
	for i := first; i < end; i += 5 {
		value := v.value()
		Must(v.t, loader.Put(Key(i), value))
		v.want.Apply(winnow.Op{Kind: winnow.OpPut, Key: Key(i), Value: value}, Epoch)
	}
	Must(v.t, loader.Commit(context.Background()))
}

// newVictim returns an open store that has tables on several levels, a bulk load, a
// frozen memtable, and a log with a synced and an unsynced part.
func newVictim(t Tester) *victim {
	v := &victim{t: t, fsys: vfs.NewMem(), rand: rand.New(rand.NewPCG(3, 5)), want: Model{}}
	var err error
	v.db, err = openDamaged(v.fsys, "store", false)
	Must(t, err)
	t.Cleanup(func() { _ = v.db.Close() })
	v.write(0, victimKeys/2, 1)
	Must(t, v.db.Flush())
	v.write(victimKeys/2, victimKeys/2, 1)
	Must(t, v.db.Compact(context.Background(), winnow.Range{}))

	v.write(20, 40, 3)
	snapshot := v.db.NewSnapshot()
	v.write(20, 30, 6)
	Must(t, errors.Join(v.db.Flush(), snapshot.Close()))

	v.load(100, 300, false)

	// Nothing is flushed meanwhile, so the batch that starts a second log stays in it alone.
	var before Model
	for i := 0; len(ReadImage(t, v.fsys, "store").Names(manifest.LogExt)) < 2; i++ {
		before = maps.Clone(v.want)
		v.write(300+i%2, 45, 2)
	}
	v.lastLog = ReadImage(t, v.fsys, "store").Names(manifest.LogExt)[1]
	v.history = []Model{before, before, maps.Clone(v.want)} // the header, the start and a batch
	for i := range 8 {
		v.write(i*45, 4, 7)
		if v.history = append(v.history, maps.Clone(v.want)); i == 1 || i == 4 {
			Must(t, v.db.Sync())
			v.synced = len(v.history)
		}
	}
	v.image = ReadImage(t, v.fsys, "store")
	return v
}

// closed returns the victim after a clean Close.
func (v *victim) closed() *victim {
	Must(v.t, v.db.Close())
	v.image = ReadImage(v.t, v.fsys, "store")
	v.lastLog = ""
	return v
}

// A damage is one thing that happens to a store's files.
type damage struct {
	what   string
	files  DirImage // the new content; nil to remove a file
	region sstable.Region
	// torn is the content that the torn-tail rule allows, if it applies.
	torn Model
	// spare means that no byte was hit that recovery needs.
	spare bool
}

func (d damage) applyTo(im DirImage) DirImage {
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
func (v *victim) damages() (all []damage) {
	for _, name := range v.image.Names("") {
		if name != manifest.LockName {
			all = append(append(all, v.flips(name)...), v.mutilations(name)...)
		}
	}
	for _, ext := range []string{manifest.TableExt, manifest.LogExt} {
		for names := v.image.Names(ext); len(names) > 1; names = names[1:] {
			a, b := names[0], names[1]
			all = append(all, damage{what: "swap " + a + " " + b, files: DirImage{a: v.image[b], b: v.image[a]}})
		}
	}
	return all
}

const logMarkerSize = 21

func (v *victim) flips(name string) (all []damage) {
	regions := v.image.Regions(v.t, name)
	for i, r := range regions {
		places := []int64{0, min(4, r.Size-1), r.Size / 2, r.Size - 1} // a record's length is at 4
		if testing.Short() {
			places = places[i%4:][:1]
		}
		for _, at := range slices.Compact(places) {
			d := damage{what: fmt.Sprintf("flip %s %s at %d", name, r.Kind, r.Offset+at), region: r}
			d.files = DirImage{name: flipBit(v.image[name], r.Offset+at)}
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

func (v *victim) mutilations(name string) []damage {
	data := v.image[name]
	regions := v.image.Regions(v.t, name)
	all := []damage{{what: "remove " + name, files: DirImage{name: nil}}}
	last := regions[len(regions)-1]
	for _, at := range []int64{0, 10, regions[len(regions)/2].Offset + 1, last.Offset, last.Offset + 6} {
		cut := damage{what: fmt.Sprintf("cut %s at %d", name, at), files: DirImage{name: data[:at]}}
		zeroed := damage{what: fmt.Sprintf("zero %s from %d", name, at)}
		zeroed.files = DirImage{name: slices.Concat(data[:at], make([]byte, int64(len(data))-at))}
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
func forEachDamage(t *testing.T, check func(*testing.T, *victim, damage)) {
	for state, v := range map[string]*victim{"closed": newVictim(t).closed(), "killed": newVictim(t)} {
		for i, d := range v.damages() {
			if !testing.Short() || i%3 == 0 {
				t.Run(state+"/"+d.what, func(t *testing.T) { check(t, v, d) })
			}
		}
	}
}
