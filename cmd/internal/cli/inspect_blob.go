package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

// blobFile goes through the store's tables, since only they say where the values are.
func (in *inspector) blobFile(ctx context.Context) error {
	in.title("Blob file")
	set := &manifest.TableSet{Dir: filepath.Dir(in.path), Files: cache.NewFiles(vfs.OS, 2), Cache: cache.New(32 << 20)}
	set.WithKeys(in.keys)
	defer set.Close()
	file := set.Files.File(in.path, in.size)
	defer file.Close()
	header := blob.CheckHeader(file, in.keys.Blobs())
	state, err := manifest.Load(vfs.OS, set)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("a blob file is read through its store, and %s has none", set.Dir)
	}
	if err != nil {
		return cmp.Or(header, err)
	}
	number, _ := manifest.ParseName(filepath.Base(in.path))
	for _, u := range state.Keyspaces.Blobs() {
		if u.Number == number {
			in.out.printf("  keys         %s\n", in.span(u.Bounds))
			in.out.printf("  garbage      %s\n", byteSize(u.Unused()))
			return cmp.Or(header, in.blobValues(ctx, state.Keyspaces, number, blob.NewReader(file, blob.NewKey(in.keys.Blobs()))))
		}
	}
	in.out.printf("  no table refers to it\n")
	return header
}

// blobValues lists and verifies what the tables of v have in a blob file, and returns the first damage.
func (in *inspector) blobValues(ctx context.Context, v *manifest.Keyspaces, number uint64, r *blob.Reader) (damage error) {
	in.out.printf("\nValues\n")
	var n int64
	for place, t := range v.Tables() {
		if t.Blobs.Find(number) == nil {
			continue
		}
		var it manifest.RunIterator
		it.Init(manifest.NewRun(place, []*manifest.Table{t}), base.Range{}, base.MaxSeq)
		for e := it.SeekGE(nil); e != nil && ctx.Err() == nil; e = it.Next() {
			ref, _ := blob.ParseRef(e.Value)
			if e.Kind != base.KindBlob || ref.File != number {
				continue
			}
			n++
			if err := r.Verify(ref); err != nil {
				damage = cmp.Or(damage, err)
				in.out.printf("  damaged: %s\n", in.entry(e))
			} else if n <= in.limit {
				in.out.printf("  %s\n", in.entry(e))
			}
		}
		damage = cmp.Or(damage, it.Err())
	}
	in.omitted(n)
	return cmp.Or(ctx.Err(), damage)
}
