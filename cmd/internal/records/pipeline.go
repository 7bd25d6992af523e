package records

import (
	"context"
	"errors"
	"io"

	"github.com/winnow/winnow/cmd/internal/textio"
)

// A chunk is this large so that handing it over costs nothing per record.
const (
	chunkBytes   = 512 << 10
	chunkRecords = 8192
)

// A chunk is a run of records on its way from the parser to the caller.
type chunk struct {
	data    []byte // backs the records, and never grows
	records []Record
	lines   []int64
}

// Read calls put for each record of r, which may be compressed with gzip or
// zstd. A record's bytes hold only during the call. The first error, put's
// included, ends it; that is a *LineError wherever a line is to blame.
//
// Parsing runs ahead on another goroutine. After a failure Read does not wait
// for that one, which may be stuck in r, and it ends once r returns.
func Read(ctx context.Context, r io.Reader, opts ReadOptions, put func(Record) error) (Summary, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &producer{out: make(chan *chunk)}
	go func() {
		defer close(p.out)
		p.summary, p.err = p.run(ctx, r, opts)
	}()
	for {
		select {
		case <-ctx.Done():
			return Summary{}, ctx.Err()
		case c, ok := <-p.out:
			if !ok {
				return p.summary, p.err
			}
			for i, rec := range c.records {
				if err := put(rec); err != nil {
					return Summary{}, &LineError{c.lines[i], err}
				}
			}
		}
	}
}

// A producer fills two chunks in turn. The channel has no buffer, so when the
// consumer takes one chunk it has finished with the other.
type producer struct {
	out           chan *chunk
	filling, sent chunk

	// Set before out is closed.
	summary Summary
	err     error
}

func (p *producer) run(ctx context.Context, packed io.Reader, opts ReadOptions) (Summary, error) {
	plain, err := textio.Decompress(packed)
	if err != nil {
		return Summary{}, err
	}
	defer func() { _ = plain.Close() }() // Read has already reported any damage
	r, err := newReader(plain, opts)
	if err != nil {
		return Summary{}, err
	}
	p.filling.data = make([]byte, 0, chunkBytes)
	p.sent.data = make([]byte, 0, chunkBytes)
	var rec Record
	for {
		line, err := r.next(&rec)
		if errors.Is(err, io.EOF) {
			return r.summary(), p.flush(ctx)
		}
		if err == nil {
			err = p.add(ctx, rec, line)
		}
		if err != nil {
			return Summary{}, err
		}
	}
}

func (p *producer) add(ctx context.Context, rec Record, line int64) error {
	c := &p.filling
	size := len(rec.Key) + len(rec.Value)
	if len(c.data)+size > chunkBytes || len(c.records) == chunkRecords {
		if err := p.flush(ctx); err != nil {
			return err
		}
	}
	if size <= chunkBytes {
		rec.Key, rec.Value = c.keep(rec.Key), c.keep(rec.Value)
	}
	c.records = append(c.records, rec)
	c.lines = append(c.lines, line)
	if size <= chunkBytes {
		return nil
	}
	// A huge record is not copied, so it still points into the parser's buffer.
	// The second flush, of an empty chunk, waits until the consumer is done with it.
	if err := p.flush(ctx); err != nil {
		return err
	}
	return p.flush(ctx)
}

func (c *chunk) keep(b []byte) []byte {
	start := len(c.data)
	c.data = append(c.data, b...)
	return c.data[start:len(c.data):len(c.data)]
}

func (p *producer) flush(ctx context.Context) error {
	full := p.filling
	select {
	case p.out <- &full:
	case <-ctx.Done():
		return ctx.Err()
	}
	p.filling = chunk{p.sent.data[:0], p.sent.records[:0], p.sent.lines[:0]}
	p.sent = full
	return nil
}
