package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
)

// BlobUse is a blob file, and how many of its bytes some tables refer to.
type BlobUse struct {
	*BlobFile
	Bytes int64
}

// Unused returns the bytes of the file's other values. In a version's Blobs they are garbage.
func (u BlobUse) Unused() int64 { return u.Size - u.key.Overhead() - u.Bytes }

// Blobs is what a table, or several together, refer to. It ascends by number.
type Blobs []BlobUse

// BlobsOf returns what tables refer to together.
func BlobsOf(tables []*Table) Blobs { return Blobs(nil).with(nil, tables) }

// Find returns the file with the given number, or nil.
func (b Blobs) Find(number uint64) *BlobFile {
	if i, found := b.search(number); found {
		return b[i].BlobFile
	}
	return nil
}

func (b Blobs) search(number uint64) (int, bool) {
	return slices.BinarySearchFunc(b, number, func(u BlobUse, n uint64) int { return cmp.Compare(u.Number, n) })
}

// Add counts so many more bytes of f.
func (b *Blobs) Add(f *BlobFile, bytes int64) {
	i, found := b.search(f.Number)
	if !found {
		*b = slices.Insert(*b, i, BlobUse{BlobFile: f})
	}
	(*b)[i].Bytes += bytes
}

// Resolve returns the reference that is the value of an entry of base.KindBlob, and its file.
func (b Blobs) Resolve(value []byte) (*BlobFile, blob.Ref, error) {
	ref, ok := blob.ParseRef(value)
	if f := b.Find(ref.File); ok && f != nil {
		return f, ref, nil
	}
	return nil, ref, fmt.Errorf("%w: a table's reference %x leads to none of its blob files", base.ErrCorrupt, value)
}

// Read appends to dst what the value of an entry of base.KindBlob refers to. After an error it
// returns dst. The caller holds a pin.
func (b Blobs) Read(dst, value []byte) ([]byte, error) {
	f, ref, err := b.Resolve(value)
	if err != nil {
		return dst, err
	}
	r, err := f.Reader()
	if err != nil {
		return dst, err
	}
	return r.Read(dst, ref)
}

// ReadUnpinned is Read for a caller that holds a version, and no pin.
func (b Blobs) ReadUnpinned(dst, value []byte) ([]byte, error) {
	f, ref, err := b.Resolve(value)
	if err != nil {
		return dst, err
	}
	return f.UnmappedReader().Read(dst, ref)
}

// Sizes returns the size of the files, and how much of that is Unused.
func (b Blobs) Sizes() (size, unused int64) {
	for _, u := range b {
		size += u.Size
		unused += u.Unused()
	}
	return size, unused
}

// with returns b without what some tables refer to, and with what others do.
func (b Blobs) with(dropped, added []*Table) Blobs {
	refers := func(t *Table) bool { return len(t.Blobs) > 0 }
	if !slices.ContainsFunc(dropped, refers) && !slices.ContainsFunc(added, refers) {
		return b
	}
	uses := make(map[uint64]BlobUse, len(b))
	count := func(blobs Blobs, sign int64) {
		for _, u := range blobs {
			uses[u.Number] = BlobUse{u.BlobFile, uses[u.Number].Bytes + sign*u.Bytes}
		}
	}
	count(b, +1)
	for _, t := range dropped {
		count(t.Blobs, -1)
	}
	for _, t := range added {
		count(t.Blobs, +1)
	}
	maps.DeleteFunc(uses, func(_ uint64, u BlobUse) bool { return u.Bytes == 0 }) // no value in a blob file is empty
	return slices.SortedFunc(maps.Values(uses), func(a, b BlobUse) int { return cmp.Compare(a.Number, b.Number) })
}

// Encode returns the list as a table's property BlobFiles: each file's number, and its bytes.
func (b Blobs) Encode() []byte {
	var e base.Encoder
	for _, u := range b {
		e.Uint(u.Number)
		e.Size(u.Bytes)
	}
	return e
}

// DecodeBlobs undoes Encode. It asks file for each number, and fails if that returns nil.
func DecodeBlobs(list []byte, file func(number uint64) *BlobFile) (b Blobs, ok bool) {
	for d := (base.Decoder{Rest: list}); d.More(); {
		number := fileNumber(&d)
		bytes := d.Size()
		if bytes == 0 || len(b) > 0 && number <= b[len(b)-1].Number {
			return nil, false
		}
		f := file(number)
		if f == nil {
			return nil, false
		}
		b = append(b, BlobUse{f, bytes})
	}
	return b, true
}
