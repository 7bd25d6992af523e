package background

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/winnow/winnow/compaction"
	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/cache"
	"github.com/winnow/winnow/internal/engine/tree"
	"github.com/winnow/winnow/internal/manifest"
	"github.com/winnow/winnow/internal/vfs"
)

const (
	// A log is kept if at most one part of it in so many is garbage, and at most as much would compress.
	keptWasteShare = 16
	// keptSamples is how many of its values are tried for compression, at most.
	keptSamples = 16
)

// A keptLog is a flush's source, with references into the memtable's log in place of large values.
// Those are then written only once.
//
// The log is sealed, and gets a blob file's name as a hard link. So it stays a log until the flush's
// edit drops that name, and before the edit the new name is an orphan like any other.
type keptLog struct {
	compaction.Source
	values   []tree.LoggedValue
	fsys     vfs.FS
	blobFile *manifest.BlobFile
	file     *cache.File
	entry    base.Entry
}

// keepLog returns nil unless the log of m is worth keeping, and can be kept. The flush then copies
// the values, which mends a log that has failed. All the keys in the log are within bounds.
func (w *Writer) keepLog(m *tree.Memtable, j *compaction.Job, source compaction.Source, bounds base.Range) *keptLog {
	if m == nil || len(m.LargeValues) == 0 || j.Format < base.Format2 {
		return nil
	}
	k := &keptLog{Source: source, values: m.LargeValues, fsys: j.FS}
	// On a full disk there is no room to collect a file that is larger than a table may be.
	if used, _ := m.Log.Size(); used > cmp.Or(w.TableLimit, math.MaxInt64) || !k.pays(used, j) {
		return nil
	}
	f := j.Shelf.NewBlobFile(j.NewNumber())
	f.Bounds, f.Compression = bounds.Clone(), j.Compression
	err := j.FS.Link(manifest.Path(j.Shelf.Dir, m.LogNumber, manifest.LogExt), f.Path())
	if err != nil {
		if !errors.Is(err, fs.ErrExist) {
			_ = j.FS.Remove(f.Path()) // over a network, a link that fails may have been made
		}
		return nil
	}
	f.Size, err = m.Log.Seal()
	k.blobFile, k.file = f, j.Shelf.Files.File(f.Path(), f.Size)
	if err != nil || blob.CheckHeader(k.file, nil) != nil {
		k.finish(nil)
		return nil
	}
	return k
}

// pays reports whether nearly all of the log's bytes are large values that are live and incompressible.
func (k *keptLog) pays(logSize int64, j *compaction.Job) bool {
	var key []byte
	var live, sampled, compressible int64
	for e, first := k.Source.SeekGE(nil), true; e != nil; e, first = k.Source.Next(), false {
		if !first && bytes.Equal(e.Key, key) {
			continue
		}
		key = append(key[:0], e.Key...)
		if _, logged := k.offset(e); !logged {
			continue
		}
		if live += int64(len(e.Value)); live-sampled < logSize/keptSamples {
			continue
		}
		if blob.Compresses(e.Value, j.Compression) {
			if compressible += live - sampled; compressible > logSize/keptWasteShare {
				return false
			}
		}
		sampled = live
	}
	return logSize-live <= logSize/keptWasteShare
}

func (k *keptLog) offset(e *base.Entry) (offset int64, logged bool) {
	i, found := slices.BinarySearchFunc(k.values, e.Seq, func(v tree.LoggedValue, seq uint64) int { return cmp.Compare(v.Seq, seq) })
	if !found {
		return 0, false
	}
	return k.values[i].Offset, true
}

func (k *keptLog) SeekGE(key []byte) *base.Entry { return k.refer(k.Source.SeekGE(key)) }
func (k *keptLog) Next() *base.Entry             { return k.refer(k.Source.Next()) }

// refer returns e with a reference, if the log has its value. It reads that back first, since the
// memtable's copy is about to go.
func (k *keptLog) refer(e *base.Entry) *base.Entry {
	if e == nil {
		return nil
	}
	offset, logged := k.offset(e)
	if !logged {
		return e
	}
	ref := blob.RefAt(k.blobFile.Number, offset, e.Value)
	if blob.NewReader(k.file, nil).Verify(ref) != nil {
		return e
	}
	value := ref.Append(k.entry.Value[:0])
	k.entry = *e
	k.entry.Kind, k.entry.Value = base.KindBlob, value
	return &k.entry
}

// finish removes the blob file's name, unless the flush has made tables that refer to it.
func (k *keptLog) finish(tables []*manifest.Table) {
	k.file.Close()
	if manifest.BlobsOf(tables).Find(k.blobFile.Number) == nil {
		_ = k.fsys.Remove(k.blobFile.Path()) // or else the cleaner does, later
	}
}
