package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/winnow/winnow/internal/base"
	"github.com/winnow/winnow/internal/batch"
	"github.com/winnow/winnow/internal/crypt"
	"github.com/winnow/winnow/internal/manifest"
)

// frameSize is the size of commits at which a frame ends.
const frameSize = 1 << 20

// A segment is a stretch of the change feed: its description, and then the bytes of its frames.
type segment struct {
	layout
	History uint64            `json:"history"`
	Store   uint64            `json:"store,string"`
	After   uint64            `json:"after"` // the last write before it
	Last    manifest.Position `json:"last"`
	// Previous is the last write in the segment before it. If that is not After, the feed had a gap.
	Previous uint64   `json:"previous"`
	Frames   []*frame `json:"frames"`
	Seed     []byte   `json:"seed,omitempty"` // of its key, if it is encrypted
}

// A frame is whole commits, each with its length, compressed with S2. A restore stops between two frames.
type frame struct {
	Time time.Time `json:"time"` // no write in it is later
	Last uint64    `json:"last"`
	Size int64     `json:"size"`
	Sum  uint32    `json:"crc32c"`
	// Keyspaces has the records of those that it writes to, and of those that are new or changed.
	Keyspaces [][]byte `json:"keyspaces,omitempty"`
	// Ends has the last write of each epoch that another follows in it, which may be the write before it.
	Ends []manifest.Position `json:"ends,omitempty"`

	data []byte
}

func (s *segment) name() string { return segmentName(s.History, s.After) }

func (s *segment) time() time.Time { return s.Frames[len(s.Frames)-1].Time }

// epochOf returns the epoch of a write from After to Last.
func (s *segment) epochOf(seq uint64) uint64 {
	for _, f := range s.Frames {
		for _, end := range f.Ends {
			if seq <= end.Seq {
				return end.Epoch
			}
		}
	}
	return s.Last.Epoch
}

func (s *segment) encode(keys *crypt.Keyring) ([]byte, error) {
	s.encrypt(keys)
	lines, err := seal(s, keys)
	parts := [][]byte{lines}
	for _, f := range s.Frames {
		parts = append(parts, f.data)
	}
	return bytes.Join(parts, nil), err
}

// readSegment leaves out the bytes of the frames unless whole is set.
func readSegment(ctx context.Context, b Bucket, e entry, whole bool) (*segment, error) {
	object, err := b.Get(ctx, e.Name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", e.Name, err)
	}
	defer object.Close()
	s := new(segment)
	rest, err := unseal(e.Name, object, s)
	if err != nil {
		return nil, err
	}
	if s.name() != e.Name || len(s.Frames) == 0 {
		return nil, damaged(e.Name, "it describes another segment")
	}
	seq, left := s.After, e.Size
	for _, f := range s.Frames {
		if f == nil || f.Last <= seq || f.Size <= 0 || f.Size > left {
			return nil, damaged(e.Name, "its frames do not add up")
		}
		if seq, left = f.Last, left-f.Size; whole {
			if err := f.read(e.Name, rest); err != nil {
				return nil, err
			}
		}
	}
	if seq != s.Last.Seq || seq > base.MaxSeq/2 {
		return nil, damaged(e.Name, "its frames do not add up")
	}
	return s, nil
}

func (f *frame) read(name string, r io.Reader) error {
	var data bytes.Buffer
	data.Grow(int(min(f.Size, 2*frameSize)) + bytes.MinRead)
	if _, err := io.CopyN(&data, r, f.Size); errors.Is(err, io.EOF) {
		return damaged(name, "%v", errShort)
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	if f.data = data.Bytes(); base.Checksum(0, f.data) != f.Sum {
		return damaged(name, "the checksum of a frame fails")
	}
	return nil
}

// A consumer takes the content of frames.
type consumer interface {
	Announce(*manifest.Keyspace)
	Apply(b batch.Batch, last uint64) error
}

// decode gives to a consumer the frame with the given index.
func (s *segment) decode(i int, to consumer) error {
	f, seq := s.Frames[i], s.After
	if i > 0 {
		seq = s.Frames[i-1].Last
	}
	malformed := func() error { return damaged(s.name(), "a frame is malformed") }
	for _, record := range f.Keyspaces {
		k, ok := manifest.ParseKeyspace(record)
		if !ok {
			return malformed()
		}
		to.Announce(k)
	}
	if n, err := s2.DecodedLen(f.data); err != nil || n > base.MaxBatchSize+2*frameSize {
		return malformed()
	}
	commits, err := s2.Decode(nil, f.data)
	if err != nil {
		return malformed()
	}
	for d := (base.Decoder{Rest: commits}); d.More(); {
		b, ok := batch.Parse(d.Bytes())
		if seq += uint64(b.Count); !ok || b.Count == 0 || seq > f.Last {
			return malformed()
		}
		if err := to.Apply(b, seq); err != nil {
			return err
		}
	}
	if seq != f.Last {
		return malformed()
	}
	return nil
}
