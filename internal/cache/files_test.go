package cache

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

// makeFiles returns files that each hold their own number, as one byte.
func makeFiles(t *testing.T, count, limit int) (*faultfs.Injector, []*File) {
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	set, files := NewFiles(fsys, limit), make([]*File, count)
	for i := range files {
		f, err := fsys.Create(strconv.Itoa(i))
		if err == nil {
			_, err = f.WriteAt([]byte{byte(i)}, 0)
			err = errors.Join(err, f.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
		files[i] = set.File(strconv.Itoa(i), 1)
	}
	return fsys, files
}

func TestManyFilesShareFewDescriptors(t *testing.T) {
	fsys, files := makeFiles(t, 40, 3)
	if first := files[0].Map(); first == nil || files[0].Map() != first {
		t.Error("the file is not mapped exactly once")
	}
	var readers sync.WaitGroup
	for id := range 16 {
		readers.Go(func() {
			for n := range 500 {
				i, got := (id+n*7)%len(files), []byte{0}
				if err := files[i].ReadAt(got, 0); err != nil || got[0] != byte(i) {
					t.Errorf("file %d gives %v, %v", i, got, err)
				}
			}
		})
	}
	readers.Wait()
	for _, f := range files {
		f.Close()
	}
	if s := fsys.Stats(); s.PeakDescriptors > 3 || s.Descriptors != 0 || s.Mappings != 0 {
		t.Errorf("%+v", s)
	}
}

func TestShortOrMissingFileIsCorruptAndKeepsNoDescriptor(t *testing.T) {
	fsys, files := makeFiles(t, 2, 1)
	if err := fsys.Remove("0"); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{files[0].Open(), files[1].ReadAt(make([]byte, 2), 0)} {
		if !errors.Is(err, base.ErrCorrupt) {
			t.Errorf("got %v", err)
		}
	}
}
