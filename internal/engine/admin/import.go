package admin

import (
	"context"
	"io"
	"path/filepath"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// An Import is a store that is being made from an Export. Nothing in it is trusted: the names of
// the files come from their numbers, so none can lie outside the directory.
type Import struct {
	// Sizes has the size of each file that the manifest names.
	Sizes map[string]int64

	state   manifest.State
	builder *builder
}

// NewImport reads the manifest of an export.
func NewImport(encoded []byte) (*Import, error) {
	mem := vfs.NewMem()
	file, err := mem.Create(manifest.FileName)
	if err == nil {
		_, err = file.WriteAt(encoded, 0)
	}
	if err != nil {
		return nil, err
	}
	state, err := manifest.Load(mem, &manifest.TableSet{Files: cache.NewFiles(mem, 1)})
	if err != nil {
		return nil, err
	}
	if len(state.Logs) > 0 {
		return nil, base.Corrupt(manifest.FileName, 0, "it names a log")
	}
	state.Feed = nil // each restore is a store of its own
	im := &Import{Sizes: map[string]int64{}, state: state}
	for f := range state.Keyspaces.Files() {
		im.Sizes[filepath.Base(f.Path())] = f.File().Size
	}
	return im, nil
}

// Build makes the store at to. Fill must give it every file.
func (im *Import) Build(ctx context.Context, to Place, fill func() error) error {
	return build(ctx, to, im.state, func(b *builder) error {
		im.builder = b
		return fill()
	})
}

// WriteFile makes one of the files in Sizes. Calls may be concurrent.
func (im *Import) WriteFile(name string, write func(io.Writer) error) error {
	if _, ok := im.Sizes[name]; !ok {
		return base.Corrupt(manifest.FileName, 0, "it does not name "+name)
	}
	return vfs.WriteSynced(im.builder.fsys, im.builder.dir.Join(name), write)
}
