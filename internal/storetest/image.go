package storetest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/sstable"
	"github.com/winnow/winnow/wal"
)

// A DirImage is the files of a directory, by name.
type DirImage map[string][]byte

// WriteTo adds the files to dir, in place of any with the same names.
func (im DirImage) WriteTo(t Tester, fsys vfs.FS, dir string) {
	t.Helper()
	Must(t, vfs.MkdirAll(fsys, dir))
	for name, data := range im {
		_ = fsys.Remove(filepath.Join(dir, name))
		file, err := fsys.Create(filepath.Join(dir, name))
		Must(t, err)
		_, err = file.WriteAt(data, 0)
		Must(t, errors.Join(err, file.Close()))
	}
}

// Mount returns a file system that has the files in the directory "store".
func (im DirImage) Mount(t Tester) vfs.FS {
	fsys := vfs.NewMem()
	im.WriteTo(t, fsys, "store")
	return fsys
}

// Names returns the sorted names that end in ext.
func (im DirImage) Names(ext string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(im)), func(name string) bool { return !strings.HasSuffix(name, ext) })
}

// WantIn checks that dir holds these files and no others.
func (im DirImage) WantIn(t Tester, fsys vfs.FS, dir string) {
	t.Helper()
	if now := ReadImage(t, fsys, dir); !maps.EqualFunc(im, now, bytes.Equal) {
		t.Fatalf("%s has changed: it held %q, and holds %q", dir, im.Names(""), now.Names(""))
	}
}

// Formats returns the formats of the files that say which they have.
func (im DirImage) Formats() map[string]int {
	formats := map[string]int{}
	for name, data := range im {
		if filepath.Ext(name) == manifest.TableExt && bytes.HasSuffix(data[min(len(data), 20):], []byte(sstable.Magic)) {
			formats[name] = int(binary.LittleEndian.Uint32(data[len(data)-16:]))
		} else if filepath.Ext(name) != manifest.TableExt && len(data) >= 12 && bytes.HasPrefix(data, []byte("winnow")) {
			formats[name] = int(binary.LittleEndian.Uint32(data[8:]))
		}
	}
	return formats
}

// Regions returns the parts of a table or a log. Those of a log are its header and then
// each record, with any marker that follows it.
func (im DirImage) Regions(t Tester, name string) (regions []sstable.Region) {
	t.Helper()
	fsys := DirImage{name: im[name]}.Mount(t)
	path := filepath.Join("store", name)
	if filepath.Ext(name) == manifest.TableExt {
		c := cache.New(1 << 20)
		defer c.Close()
		r, err := sstable.Open(cache.NewFiles(fsys, 1).File(path, int64(len(im[name]))), c, sstable.ReaderOptions{Unmapped: true})
		Must(t, err)
		regions, err = r.Layout()
		Must(t, err)
		return regions
	}
	file, err := fsys.Open(path)
	Must(t, err)
	r, err := wal.NewReader(file, path)
	Must(t, err)
	for region := (sstable.Region{Kind: "header"}); err == nil; region = (sstable.Region{Kind: "record", Offset: r.Offset()}) {
		_, err = r.Next()
		region.Size = r.Offset() - region.Offset
		regions = append(regions, region)
	}
	WantErr(t, err, io.EOF)
	return regions
}

// ReadImage reads every file of dir.
func ReadImage(t Tester, fsys vfs.FS, dir string) DirImage {
	t.Helper()
	names, err := fsys.List(dir)
	Must(t, err)
	im := DirImage{}
	for _, name := range names {
		file, err := fsys.Open(filepath.Join(dir, name))
		Must(t, err)
		size, err := file.Size()
		Must(t, err)
		im[name] = make([]byte, size)
		_, err = io.ReadFull(io.NewSectionReader(file, 0, size), im[name])
		Must(t, errors.Join(err, file.Close()))
	}
	return im
}

// LargeTableKeys is the number of keys in LargeTable.
const LargeTableKeys = 8000

// LargeTable returns a store of one table with several index pages, and under 20 keys a block.
func LargeTable(t *testing.T) (image DirImage, table string, want Model) {
	fsys := vfs.NewMem()
	want = Model{}
	db := OpenStore(t, "store", &winnow.Options{MemoryBudget: 16 << 20, Compression: winnow.NoCompression}, OnFS(fsys), Stepped)
	for i := range LargeTableKeys {
		e := winnow.Entry{Key: Key(i), Value: bytes.Repeat(Key(i), 8)}
		Must(t, db.Put(e.Key, e.Value))
		want[string(e.Key)] = e
	}
	Must(t, db.Close())
	image = ReadImage(t, fsys, "store")
	return image, image.Names(manifest.TableExt)[0], want
}
