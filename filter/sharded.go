package filter

import (
	"io"

	"github.com/winnow/winnow/filter/internal/frame"
	"github.com/winnow/winnow/filter/internal/sizing"
	"github.com/winnow/winnow/internal/bloom"
)

const shardBlocks = 1 << 20 / bloom.BlockSize

// A Sharded is an [Atomic] whose memory is shards of 1 MiB instead of one
// piece. That suits a filter of gigabytes: it needs no unbroken address range,
// and loading one from a stream takes no more memory than the filter itself.
// It has the same bits, rate and rules for concurrent use.
type Sharded struct {
	// The block is chosen first and the shard follows from it, so sharding
	// spends no bits of the hash. Only the last shard may be short.
	shards [][]bloom.Block
	blocks int
	layout *bloom.Layout
}

// NewSharded is [New] for a Sharded.
func NewSharded(keys int, falsePositiveRate float64) (*Sharded, error) {
	layout, blocks, err := sizing.Blocked(keys, falsePositiveRate)
	if err != nil {
		return nil, err
	}
	s := &Sharded{blocks: blocks, layout: layout}
	for left := blocks; left > 0; left -= shardBlocks {
		s.shards = append(s.shards, bloom.Alloc(min(left, shardBlocks)))
	}
	return s, nil
}

// locate returns the hash of key and its block, which is nil if there are none.
func (s *Sharded) locate(key []byte) (*bloom.Block, uint64) {
	if s.blocks == 0 {
		return nil, 0
	}
	h := bloom.Hasher{}.Sum(key)
	i := bloom.BlockIndex(h, uint64(s.blocks))
	return &s.shards[i/shardBlocks][i%shardBlocks], h
}

// Add adds key to the set.
func (s *Sharded) Add(key []byte) {
	if b, h := s.locate(key); b != nil {
		s.layout.AddAtomic(b, h)
	}
}

// MayContain returns false only if no Add of key had returned.
func (s *Sharded) MayContain(key []byte) bool {
	b, h := s.locate(key)
	return b == nil || s.layout.MayContainAtomic(b, h)
}

// SizeBytes returns the size of the filter's bits.
func (s *Sharded) SizeBytes() int { return s.blocks * bloom.BlockSize }

// Snapshot returns a copy that holds every key whose Add had returned before
// the call.
func (s *Sharded) Snapshot() *Filter {
	blocks := bloom.Alloc(s.blocks)
	for i, shard := range s.shards {
		bloom.CopyAtomic(blocks[i*shardBlocks:], shard)
	}
	return &Filter{blocks: blocks, layout: s.layout}
}

func (s *Sharded) encoding() (frame.Header, frame.Body) {
	return blockedHeader(s.layout, s.blocks, bloom.Hasher{}), liveBody(s.shards...)
}

var shardedFormat = frame.Format[Sharded]{Kind: frame.Blocked, Params: 1, Decode: decodeSharded}

func decodeSharded(r *frame.Reader) (s Sharded, err error) {
	if s.layout, err = r.Layout(); err != nil {
		return s, err
	}
	if s.blocks, err = r.BlockCount(1); err != nil {
		return s, err
	}
	for left := s.blocks; left > 0; left -= shardBlocks {
		shard, err := r.Blocks(min(left, shardBlocks))
		if err != nil {
			return s, err
		}
		s.shards = append(s.shards, shard)
	}
	return s, nil
}

// MarshalBinary returns the encoding of a snapshot.
func (s *Sharded) MarshalBinary() ([]byte, error) { return frame.Marshal(s.encoding()) }

// UnmarshalBinary is [Filter.UnmarshalBinary] for a Sharded.
func (s *Sharded) UnmarshalBinary(data []byte) error { return shardedFormat.Unmarshal(s, data) }

// WriteTo writes the encoding of a snapshot, without holding one in memory.
func (s *Sharded) WriteTo(w io.Writer) (int64, error) {
	header, body := s.encoding()
	return frame.Write(w, header, body)
}

// ReadFrom is [Filter.ReadFrom] for a Sharded.
func (s *Sharded) ReadFrom(r io.Reader) (int64, error) { return shardedFormat.Read(s, r) }
