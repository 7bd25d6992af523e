package corpus

import (
	"bytes"
	"fmt"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// A file is one file of the toolchain's source.
type file struct {
	path string // below src, with slashes
	text []byte
}

type tree struct {
	fs.FS
	paths []string // shuffled, so that a small corpus samples the whole tree
}

var sourceTree = sync.OnceValues(func() (tree, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return tree{}, fmt.Errorf("a corpus is made of the Go toolchain's source: %w", err)
	}
	t := tree{FS: os.DirFS(filepath.Join(string(bytes.TrimSpace(root)), "src"))}
	err = fs.WalkDir(t, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			t.paths = append(t.paths, path)
		}
		return err
	})
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(t.paths), func(i, j int) { t.paths[i], t.paths[j] = t.paths[j], t.paths[i] })
	return t, err
})

// sourceFiles yields every file, or only the Go files that people wrote: generated
// ones are so regular that they would flatter a compressor.
func sourceFiles(all bool) iter.Seq2[file, error] {
	return func(yield func(file, error) bool) {
		t, err := sourceTree()
		if err != nil {
			yield(file{}, err)
			return
		}
		for _, path := range t.paths {
			if !all && !strings.HasSuffix(path, ".go") {
				continue
			}
			text, err := fs.ReadFile(t, path)
			if !all && generated(text) {
				continue
			}
			if !yield(file{path, text}, err) {
				return
			}
		}
	}
}

func generated(text []byte) bool {
	const header = 1 << 10
	return bytes.Contains(text[:min(len(text), header)], []byte("DO NOT EDIT"))
}
