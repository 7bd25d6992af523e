package blob

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
	"github.com/winnow/winnow/sstable"
)

var methods = map[string]sstable.Compression{"none": sstable.None, "s2": sstable.S2, "zstd": sstable.Zstd}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(b)
	return b
}

// text returns bytes that compress, and differ with their size.
func text(size int) []byte {
	words := []string{"table ", "filter ", "level\n", "snapshot ", "of ", "the ", "log, ", "memtable "}
	rng := rand.New(rand.NewPCG(uint64(size), 0))
	b := make([]byte, 0, size+16)
	for len(b) < size {
		word := words[rng.IntN(len(words))]
		b = append(append(b, word...), word...)
	}
	return b[:size]
}

func create(t testing.TB, method sstable.Compression) (path string, w *Writer) {
	path = filepath.Join(t.TempDir(), "000007.blob")
	file, err := vfs.OS.Create(path)
	must(t, err)
	return path, NewWriter(file, 7, method, nil)
}

func write(t testing.TB, method sstable.Compression, values ...[]byte) (path string, refs []Ref) {
	path, w := create(t, method)
	for _, value := range values {
		ref, err := w.Add(value)
		must(t, err)
		refs = append(refs, ref)
	}
	_, err := w.Finish()
	must(t, err)
	return path, refs
}

func fileOn(t testing.TB, fsys vfs.FS, path string) *cache.File {
	info, err := fsys.Stat(path)
	must(t, err)
	file := cache.NewFiles(fsys, 1).File(path, info.Size())
	t.Cleanup(file.Close)
	return file
}

func open(t testing.TB, path string) *Reader {
	r, err := Open(fileOn(t, vfs.OS, path), nil)
	must(t, err)
	return r
}

// readers returns a reader that maps the file, where that can be done, and one that does not.
func readers(t testing.TB, path string) []*Reader {
	return []*Reader{open(t, path), NewReader(fileOn(t, vfs.OS, path), nil)}
}

// inMemory returns a reader of data, on a file system that calls hook.
func inMemory(t testing.TB, data []byte, hook faultfs.Hook) *Reader {
	fsys := faultfs.Inject(vfs.NewMem(), nil)
	file, err := fsys.Create("blob")
	must(t, err)
	_, err = file.WriteAt(data, 0)
	must(t, err)
	must(t, file.Close())
	fsys.SetHook(hook)
	r, err := Open(fileOn(t, fsys, "blob"), nil)
	must(t, err)
	return r
}

func content(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}
