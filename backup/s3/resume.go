package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7"
)

// The client tries a request again until the answer begins. What fails after that is retried here.
const (
	maxTries   = 10
	firstDelay = 20 * time.Millisecond
	maxDelay   = 2 * time.Second
)

// A backoff counts the failures since the last progress.
type backoff struct{ failures int }

// wait reports whether to try again, after a delay that doubles.
func (b *backoff) wait(ctx context.Context) bool {
	if b.failures++; b.failures >= maxTries {
		return false
	}
	select {
	case <-time.After(min(firstDelay<<(b.failures-1), maxDelay)):
		return true
	case <-ctx.Done():
		return false
	}
}

// isCut reports whether the connection failed in the middle of an answer.
func isCut(err error) bool {
	if _, retried := errors.AsType[*url.Error](err); retried {
		return false
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

// A download reads an object, and after a failure asks for the rest.
type download struct {
	ctx          context.Context
	bucket       *bucket
	key          string
	body         io.ReadCloser
	offset, size int64
	tries        backoff
	err          error // ends the download
}

func (d *download) open() error {
	var opts minio.GetObjectOptions
	if d.offset > 0 {
		if err := opts.SetRange(d.offset, 0); err != nil {
			return err
		}
	}
	body, info, header, err := d.bucket.client.GetObject(d.ctx, d.bucket.name, d.key, opts)
	if err != nil {
		return d.bucket.explain(d.ctx, err)
	}
	if d.body = body; d.offset == 0 {
		d.size = info.Size
	} else if header.Get("Content-Range") == "" {
		return fmt.Errorf("%s: a download was cut, and the server cannot resume it", d.bucket)
	}
	return nil
}

func (d *download) Read(p []byte) (n int, err error) {
	for n == 0 && d.err == nil && len(p) > 0 {
		if n, err = d.body.Read(p); n > 0 {
			d.offset, d.tries = d.offset+int64(n), backoff{}
		}
		switch {
		case d.offset == d.size || errors.Is(err, io.EOF):
			d.err = io.EOF
		case err == nil:
		case d.tries.wait(d.ctx):
			_ = d.body.Close() // it has failed
			d.err = d.open()
		default:
			d.err = d.bucket.explain(d.ctx, err)
		}
	}
	return n, d.err
}

func (d *download) Close() error { return d.body.Close() }

// An impatientConn fails when nothing has moved in either direction for a while. Otherwise a
// server that falls silent in the middle of an object would hold a backup for ever.
type impatientConn struct {
	net.Conn
	patience time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // it fails only if the read will
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // it fails only if the write will
	return c.Conn.Write(p)
}
