package compaction

import (
	"bytes"
	"errors"
	"syscall"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/blob"
	"github.com/winnow/winnow/internal/manifest"
)

// blobOutput puts a job's large values in blob files, and moves those of the files that its plan
// collects. Other references pass through it unread. A new file serves one new table.
type blobOutput struct {
	job     *Job
	plan    *Plan
	inputs  manifest.Blobs
	created []*manifest.BlobFile

	writer  *blob.Writer // of the last created, or nil
	lastKey []byte       // in that file
	moved   int64        // bytes read from other files, until the job takes note

	// Of the table that is being written:
	uses    manifest.Blobs
	written manifest.Written

	entry base.Entry
}

// takes reports whether e's value is in a blob file, or belongs in one.
func (b *blobOutput) takes(e *base.Entry) bool {
	j := b.job
	return e.Kind == base.KindBlob || j.MinBlobSize > 0 && len(e.Value) >= j.MinBlobSize && e.Kind == base.KindPut && j.Format >= base.Format2
}

// add returns the entry that the table gets for e, and the stored size of its value.
func (b *blobOutput) add(e *base.Entry) (*base.Entry, int64, error) {
	file, ref, err := b.place(e)
	if err != nil {
		return nil, 0, err
	}
	value := ref.Append(b.entry.Value[:0])
	b.entry = *e
	b.entry.Kind, b.entry.Value = base.KindBlob, value
	b.uses.Add(file, ref.Stored)
	b.written.ValueBytes += ref.Size - int64(len(value))
	return &b.entry, ref.Stored, nil
}

func (b *blobOutput) place(e *base.Entry) (*manifest.BlobFile, blob.Ref, error) {
	if e.Kind != base.KindBlob {
		to, err := b.fileFor(e.Key, int64(len(e.Value)))
		if err != nil {
			return nil, blob.Ref{}, err
		}
		ref, err := b.writer.Add(e.Value)
		return to, ref, err
	}
	from, ref, err := b.inputs.Resolve(e.Value)
	if err != nil || b.plan.collected.Find(ref.File) == nil || from.Damage() != nil {
		return from, ref, err
	}
	return b.move(e.Key, from, ref)
}

// move copies a value. One that is damaged stays where it is, as does the rest of its file.
func (b *blobOutput) move(key []byte, from *manifest.BlobFile, ref blob.Ref) (*manifest.BlobFile, blob.Ref, error) {
	to, err := b.fileFor(key, ref.Stored)
	if err != nil {
		return nil, ref, err
	}
	b.moved += ref.Stored
	copied, err := b.writer.Copy(from.UnmappedReader(), ref)
	if b.writer.Err() == nil && (errors.Is(err, base.ErrCorrupt) || errors.Is(err, syscall.EIO)) {
		from.MarkDamaged(err)
		return from, ref, nil
	}
	return to, copied, err
}

// fileFor returns the file that gets the value of key. One that would take a file past its size starts
// another, so that freeing a small value never means copying a huge one.
func (b *blobOutput) fileFor(key []byte, size int64) (*manifest.BlobFile, error) {
	if b.writer != nil && b.writer.Size()+size > b.plan.blobFileSize {
		if err := b.finishFile(); err != nil {
			return nil, err
		}
	}
	if j := b.job; b.writer == nil {
		f := j.Shelf.NewBlobFile(j.NewNumber())
		f.Compression = j.Compression
		f.Bounds.Start = bytes.Clone(key)
		file, err := j.FS.Create(f.Path())
		if err != nil {
			return nil, err
		}
		b.created = append(b.created, f)
		b.writer = blob.NewWriter(file, f.Number, f.Compression, b.job.Shelf.Keys().Blobs())
	}
	b.lastKey = append(b.lastKey[:0], key...)
	return b.created[len(b.created)-1], nil
}

func (b *blobOutput) finishFile() (err error) {
	w := b.writer
	if w == nil {
		return nil
	}
	b.writer = nil
	f := b.created[len(b.created)-1]
	if b.uses.Find(f.Number) == nil { // it was made for a damaged value
		return errors.Join(w.Abandon(), b.job.FS.Remove(f.Path()))
	}
	f.Bounds.End = base.Successor(b.lastKey)
	f.Size, err = w.Finish()
	b.written.BlobBytes += f.Size
	return err
}

// finishTable makes the values of the table that is being written durable, and returns what it refers to.
func (b *blobOutput) finishTable() (manifest.Blobs, manifest.Written, error) {
	err := b.finishFile()
	uses, written := b.uses, b.written
	b.uses, b.written = nil, manifest.Written{}
	return uses, written, err
}

// abandon removes what was written. A file that stays is removed by the next Open.
func (b *blobOutput) abandon() {
	if b.writer != nil {
		_ = b.writer.Abandon()
	}
	for _, f := range b.created {
		_ = b.job.FS.Remove(f.Path())
	}
}

// blobBytes returns the stored size of the value that e refers to, if it is a reference.
func blobBytes(e *base.Entry) int64 {
	if e.Kind != base.KindBlob {
		return 0
	}
	ref, _ := blob.ParseRef(e.Value)
	return ref.Stored
}
