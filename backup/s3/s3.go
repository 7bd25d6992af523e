// Package s3 is the [backup.Bucket] for Amazon S3 and the servers that speak its protocol.
//
// Large objects go in parts, and listings are paged. A request that fails is tried up to ten times
// with a growing delay, and a download or listing that is cut goes on from where it was.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"

	"github.com/winnow/winnow/backup"
)

type bucket struct {
	client       *minio.Core
	name, prefix string // the prefix is empty, or ends in a slash
	partSize     int64
	pageSize     int // 0 for the server's choice

	unconditional atomic.Bool // the server refuses If-None-Match
}

func (b *bucket) String() string { return "s3://" + b.name + "/" + b.prefix }

func (b *bucket) Put(ctx context.Context, name string, content *io.SectionReader) error {
	if !b.unconditional.Load() {
		err := b.put(ctx, name, content, true)
		if response(err).StatusCode != http.StatusNotImplemented {
			return b.explain(ctx, err)
		}
		b.unconditional.Store(true)
	}
	_, err := b.client.StatObject(ctx, b.name, b.prefix+name, minio.StatObjectOptions{})
	if err == nil {
		return fmt.Errorf("%s%s: %w", b, name, fs.ErrExist)
	}
	if response(err).Code == minio.NoSuchKey {
		err = b.put(ctx, name, content, false)
	}
	return b.explain(ctx, err)
}

func (b *bucket) put(ctx context.Context, name string, content *io.SectionReader, ifAbsent bool) error {
	for tries := new(backoff); ; {
		err := b.upload(ctx, b.prefix+name, content, ifAbsent)
		// The first means a rival that may yet fail. The second follows a completion whose answer was lost.
		code := response(err).Code
		if code != "ConditionalRequestConflict" && code != minio.NoSuchUpload || !tries.wait(ctx) {
			return err
		}
	}
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	d := &download{ctx: ctx, bucket: b, key: b.prefix + name}
	if err := d.open(); err != nil {
		return nil, err
	}
	return d, nil
}

func (b *bucket) List(ctx context.Context, prefix string) iter.Seq2[backup.Object, error] {
	return func(yield func(backup.Object, error) bool) {
		opts := minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true, MaxKeys: b.pageSize}
		for tries := new(backoff); ; {
			var err error
			for o := range b.client.ListObjectsIter(ctx, b.name, opts) {
				if err = o.Err; err != nil {
					break
				}
				if !yield(backup.Object{Name: strings.TrimPrefix(o.Key, b.prefix), Size: o.Size}, nil) {
					return
				}
				opts.StartAfter, *tries = o.Key, backoff{}
			}
			if err == nil {
				err = ctx.Err() // at which the client ends a listing without a word
			}
			if err == nil {
				return
			}
			if !isCut(err) || !tries.wait(ctx) {
				yield(backup.Object{}, b.explain(ctx, err))
				return
			}
		}
	}
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	err := b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
	if response(err).Code == minio.NoSuchKey {
		return nil
	}
	return b.explain(ctx, err)
}

func response(err error) minio.ErrorResponse {
	r, _ := errors.AsType[minio.ErrorResponse](err)
	return r
}

// explain gives an error of the client the meaning that a Bucket's has. A missing bucket is not
// fs.ErrNotExist, which would pass for a missing object.
func (b *bucket) explain(ctx context.Context, err error) error {
	r := response(err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case r.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", b, fs.ErrNotExist)
	case r.StatusCode == http.StatusPreconditionFailed:
		return fmt.Errorf("%s: %w", b, fs.ErrExist)
	case r.StatusCode == http.StatusForbidden || r.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s: %w (%s: %w)", b, fs.ErrPermission, r.Code, err)
	}
	return fmt.Errorf("%s: %w", b, err)
}
