package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	defaultPartSize = 16 << 20
	maxParts        = 10000
	// abortTime bounds the attempt to free the parts of an upload that has failed.
	abortTime = 2 * time.Second
)

// upload has the server check an MD5 of each part. It does not leave the parts to the client, which
// would not send If-None-Match with the request that completes them, the one that takes it.
func (b *bucket) upload(ctx context.Context, key string, content *io.SectionReader, ifAbsent bool) error {
	opts := minio.PutObjectOptions{DisableContentSha256: true}
	if ifAbsent {
		opts.SetMatchETagExcept("*")
	}
	if content.Size() > b.partSize {
		return b.uploadParts(ctx, key, content, opts)
	}
	whole, sum, err := summed(content, 0, content.Size())
	if err == nil {
		_, err = b.client.PutObject(ctx, b.name, key, whole, whole.Size(), sum, "", opts)
	}
	return err
}

func (b *bucket) uploadParts(ctx context.Context, key string, content *io.SectionReader, complete minio.PutObjectOptions) (err error) {
	id, err := b.client.NewMultipartUpload(ctx, b.name, key, minio.PutObjectOptions{})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTime)
			defer cancel()
			_ = b.client.AbortMultipartUpload(ctx, b.name, key, id) // or else a lifecycle rule does
		}
	}()
	var parts []minio.CompletePart
	size := max(b.partSize, content.Size()/maxParts+1)
	for at := int64(0); at < content.Size(); at += size {
		part, sum, err := summed(content, at, min(size, content.Size()-at))
		if err != nil {
			return err
		}
		sent, err := b.client.PutObjectPart(ctx, b.name, key, id, len(parts)+1, part, part.Size(), minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
		if err != nil {
			return err
		}
		parts = append(parts, minio.CompletePart{PartNumber: sent.PartNumber, ETag: sent.ETag})
	}
	_, err = b.client.CompleteMultipartUpload(ctx, b.name, key, id, parts, complete)
	return err
}

// summed reads a part of content into memory, since an HTTP transport may go on reading a body
// after its request has failed.
func summed(content io.ReaderAt, at, size int64) (part *bytes.Reader, md5Base64 string, err error) {
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(content, at, size), data)
	sum := md5.Sum(data)
	return bytes.NewReader(data), base64.StdEncoding.EncodeToString(sum[:]), err
}
