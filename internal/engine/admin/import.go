package admin

import (
	"context"
	"io"
	"path/filepath"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/bloom"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// An Import is a store that is being made from an Export. Nothing in it is trusted: the names of
// the files come from their numbers, so none can lie outside the directory.
type Import struct {
	// Sizes has the size of each file that the manifest names.
	Sizes map[string]int64

	encoded      manifestOnly
	state        manifest.State
	builder      *builder
	memtableSize int64
}

// NewImport reads the manifest of an export, which key opens unless it is plain.
func NewImport(encoded []byte, key *crypt.Key) (*Import, error) {
	mem := manifestOnly{vfs.NewMem()}
	err := vfs.WriteSynced(mem, manifest.FileName, func(w io.Writer) error {
		_, err := w.Write(encoded)
		return err
	})
	if err != nil {
		return nil, err
	}
	keys, err := manifest.Unlock(mem, "the backup", key)
	if err != nil {
		return nil, err
	}
	state, err := decodeManifest(mem, (&manifest.TableSet{Dir: ".", Files: cache.NewFiles(mem, 1)}).WithKeys(keys))
	if err != nil {
		return nil, err
	}
	state.Keys = keys.ForCopy()
	im := &Import{Sizes: map[string]int64{}, encoded: mem, state: state}
	for f := range state.Keyspaces.Files() {
		im.Sizes[filepath.Base(f.Path())] = f.File().Size
	}
	return im, nil
}

// Seq returns the number of the export's last write.
func (im *Import) Seq() uint64 { return im.state.LastSeq }

// Keys returns those of the store, or nil if it is plain.
func (im *Import) Keys() *crypt.Keyring { return im.state.Keys }

func decodeManifest(encoded manifestOnly, tables *manifest.TableSet) (manifest.State, error) {
	state, err := manifest.Load(encoded, tables)
	if err == nil && len(state.Logs) > 0 {
		err = base.Corrupt(manifest.FileName, 0, "it names a log")
	}
	state.Feed = nil // each restore is a store of its own
	return state, err
}

// manifestOnly has its manifest in every directory.
type manifestOnly struct{ vfs.FS }

func (m manifestOnly) Open(string) (vfs.File, error) { return m.FS.Open(manifest.FileName) }

// Build makes the store at to. Fill must give it every file.
func (im *Import) Build(ctx context.Context, to Place, fill func() error) error {
	return build(ctx, to, im.state, func(b *builder) (err error) {
		// A flush looks into the tables below it, so those must be the ones in the new directory.
		tables := b.writer.Job(im.state.Keyspaces.Find(0)).Shelf
		tables.Options.Keyed = bloom.Keyed(im.state.Secret)
		if b.state, err = decodeManifest(im.encoded, tables); err != nil {
			return err
		}
		im.builder, im.memtableSize = b, to.Tables.MemtableSize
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
