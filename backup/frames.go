package backup

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/engine/feed"
	"github.com/winnow/winnow/internal/engine/work"
	"github.com/winnow/winnow/internal/manifest"
)

const (
	// queueBytes of frames wait in memory during an outage. Later writes wait in the store's
	// history, and get the time at which they are read.
	queueBytes = 64 << 20
	// segmentBytes is the size of frames at which a segment ends.
	segmentBytes = 8 << 20
	// frameOverhead is about what a frame takes besides its bytes.
	frameOverhead = 256
	// followInterval is how often the feed of a read-only store is read, whose writer keeps no log for it.
	followInterval = 20 * time.Millisecond
)

// errEnded follows the last frame of a stream whose context has ended.
var errEnded = errors.New("the stream has ended")

// frames is a part of the feed that is ready to be uploaded. It may have none.
type frames struct {
	frames []*frame
	last   manifest.Position
	bytes  int64
	safeAt time.Time // every write that was durable then is in these frames or before
	end    error     // why nothing follows
}

// A frameQueue leads from one reader to one uploader.
type frameQueue struct {
	changed work.Signal

	mu    sync.Mutex
	parts []frames
	bytes int64
	ready int // parts that are not to wait for more
}

// await returns with mu held, unless it fails.
func (q *frameQueue) await(ctx context.Context, done func() bool) error {
	for {
		changed := q.changed.Next()
		if q.mu.Lock(); done() {
			return nil
		}
		q.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// add joins next to the last part, unless that is full. With flush, the uploader may have it all.
func (q *frameQueue) add(ctx context.Context, next frames, flush bool) error {
	if err := q.await(ctx, func() bool { return q.bytes < queueBytes }); err != nil {
		return err
	}
	defer q.changed.Broadcast()
	defer q.mu.Unlock()
	if len(q.parts) == 0 || q.parts[len(q.parts)-1].bytes >= segmentBytes {
		q.ready, q.parts = len(q.parts), append(q.parts, frames{})
	}
	p := &q.parts[len(q.parts)-1]
	p.frames, p.last, p.bytes, p.end = append(p.frames, next.frames...), next.last, p.bytes+next.bytes, next.end
	if q.bytes += next.bytes; !next.safeAt.IsZero() {
		p.safeAt = next.safeAt
	}
	if flush || p.bytes >= segmentBytes {
		q.ready = len(q.parts)
	}
	return nil
}

func (q *frameQueue) take(ctx context.Context) (frames, error) {
	if err := q.await(ctx, func() bool { return q.ready > 0 }); err != nil {
		return frames{}, err
	}
	defer q.changed.Broadcast()
	defer q.mu.Unlock()
	first := q.parts[0]
	q.parts[0] = frames{}
	q.parts, q.ready, q.bytes = q.parts[1:], q.ready-1, q.bytes-first.bytes
	return first, nil
}

// A frameReader cuts the feed into frames, each with the time at which it was read. It goes on
// while the uploader is held up, so that an outage costs no restore points.
type frameReader struct {
	stream *stream
	cursor *feed.Cursor
	queue  *frameQueue

	commits   base.Encoder
	last      manifest.Position // after those
	ends      []manifest.Position
	scratch   []byte
	keyspaces map[uint32][]byte   // the records for the next frame
	announced *manifest.Keyspaces // as of the last frame
}

func newFrameReader(s *stream, cursor *feed.Cursor, queue *frameQueue) *frameReader {
	return &frameReader{stream: s, cursor: cursor, queue: queue, last: cursor.Position(), keyspaces: map[uint32][]byte{}}
}

func (r *frameReader) run(ctx context.Context) {
	defer r.cursor.Close()
	ticks := time.NewTicker(r.stream.interval)
	defer ticks.Stop()
	var polls <-chan time.Time
	if r.stream.store.ReadOnly() {
		ticker := time.NewTicker(followInterval)
		defer ticker.Stop()
		polls = ticker.C
	}
	var end error
	for end == nil {
		select {
		case <-polls:
			end = r.drain(ctx)
		case <-ticks.C:
			end = r.catchUp(ctx)
		case <-r.stream.ending:
			if end = r.catchUp(ctx); end == nil {
				end = errEnded
			}
		case <-ctx.Done():
			return
		}
	}
	last := r.cut()
	last.end = end
	_ = r.queue.add(ctx, last, true) // it fails only when nobody is left to take it
}

// catchUp queues all that has been written.
func (r *frameReader) catchUp(ctx context.Context) error {
	began := time.Now()
	if store := r.stream.store; !store.ReadOnly() {
		_ = work.Detach(ctx, store.Committer.Sync) // Health reports it, and what is durable can still go
	}
	if err := r.drain(ctx); err != nil {
		return err
	}
	next := r.cut()
	next.safeAt = began
	return r.queue.add(ctx, next, true)
}

// drain reads what is durable, and queues the frames that are full.
func (r *frameReader) drain(ctx context.Context) error {
	for {
		b, err := r.cursor.Next()
		if err == nil && b.Count > 0 {
			err = r.add(ctx, b)
		}
		if err != nil || b.Count == 0 {
			return err
		}
	}
}

func (r *frameReader) add(ctx context.Context, b batch.Batch) error {
	for _, id := range b.Keyspaces {
		if r.keyspaces[id] == nil && b.Dropped() == 0 {
			k, err := r.cursor.Keyspace(ctx, id)
			if err != nil {
				return err
			}
			r.keyspaces[id] = k.Record()
		}
	}
	r.commits.Bytes(b.Data)
	now := r.cursor.Position()
	if now.Epoch != r.last.Epoch {
		r.ends = append(r.ends, r.last)
	}
	if r.last = now; len(r.commits) < frameSize {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return r.queue.add(ctx, r.cut(), false)
}

// cut ends the frame, if it has a commit.
func (r *frameReader) cut() frames {
	if len(r.commits) == 0 {
		return frames{last: r.last}
	}
	r.scratch = s2.Encode(r.scratch[:cap(r.scratch)], r.commits)
	f := &frame{Time: r.stream.store.Now().UTC(), Last: r.last.Seq, Ends: r.ends, data: bytes.Clone(r.scratch)}
	f.Size, f.Sum = int64(len(f.data)), base.Checksum(0, f.data)
	r.announce()
	size := f.Size + frameOverhead
	for _, record := range r.keyspaces {
		f.Keyspaces, size = append(f.Keyspaces, record), size+int64(len(record))
	}
	clear(r.keyspaces)
	r.ends = nil
	if r.commits = r.commits[:0]; cap(r.commits) > 4*frameSize { // after a huge commit
		r.commits, r.scratch = nil, nil
	}
	return frames{frames: []*frame{f}, last: r.last, bytes: size}
}

// announce adds the keyspaces that are new or have new options, which takes no write.
func (r *frameReader) announce() {
	now := r.cursor.Keyspaces()
	if now == r.announced {
		return
	}
	for _, k := range now.All {
		var old *manifest.Keyspace
		if r.announced != nil {
			old = r.announced.Find(k.ID)
		}
		if record := k.Record(); record != nil && (old == nil || !bytes.Equal(old.Record(), record)) {
			r.keyspaces[k.ID] = record
		}
	}
	r.announced = now
}
