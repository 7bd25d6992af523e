package filter

import (
	"io"

	"github.com/winnow/winnow/filter/internal/blocked"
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
	hasher bloom.Hasher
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

// NewShardedKeyed is [NewKeyed] for a Sharded.
func NewShardedKeyed(keys int, falsePositiveRate float64, secret [16]byte) (*Sharded, error) {
	s, err := NewSharded(keys, falsePositiveRate)
	if err == nil {
		s.hasher = bloom.Keyed(secret)
	}
	return s, err
}

// locate returns the hash of key and its block, which is nil if there are none.
func (s *Sharded) locate(key []byte) (*bloom.Block, uint64) {
	if s.blocks == 0 {
		return nil, 0
	}
	h := s.hasher.Sum(key)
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

// TestAndAdd is [Atomic.TestAndAdd] for a Sharded.
func (s *Sharded) TestAndAdd(key []byte) (seen bool) {
	b, h := s.locate(key)
	return b == nil || s.layout.TestAndAddAtomic(b, h)
}

// Merge is [Atomic.Merge] for a Sharded.
func (s *Sharded) Merge(other *Sharded) error {
	if other == nil {
		return frame.ErrNil
	}
	if err := frame.Alike(s.header(), other.header()); err != nil {
		return err
	}
	for i, shard := range s.shards {
		bloom.OrAtomic(shard, other.shards[i])
	}
	return nil
}

// Reset is [Atomic.Reset] for a Sharded.
func (s *Sharded) Reset() {
	for _, shard := range s.shards {
		bloom.ClearAtomic(shard)
	}
}

// Occupancy is [Filter.Occupancy] for a Sharded.
func (s *Sharded) Occupancy() float64 { return blocked.Occupancy(s.shards...) }

// FalsePositiveRate is [Filter.FalsePositiveRate] for a Sharded.
func (s *Sharded) FalsePositiveRate() float64 { return blocked.Rate(s.layout, s.shards...) }

// SizeBytes returns the size of the filter's bits.
func (s *Sharded) SizeBytes() int { return s.blocks * bloom.BlockSize }

// Snapshot returns a copy that holds every key whose Add had returned before
// the call.
func (s *Sharded) Snapshot() *Filter {
	blocks := bloom.Alloc(s.blocks)
	for i, shard := range s.shards {
		bloom.CopyAtomic(blocks[i*shardBlocks:], shard)
	}
	return &Filter{blocks: blocks, layout: s.layout, hasher: s.hasher}
}

func (s *Sharded) header() frame.Header { return blocked.Header(s.layout, s.blocks, s.hasher) }

func (s *Sharded) format() frame.Format[Sharded] {
	decode := func(r *frame.Reader) (Sharded, error) { return decodeSharded(r, s.hasher) }
	return frame.Format[Sharded]{Kind: frame.Blocked, Fingerprint: s.hasher.Fingerprint(), Params: 1, Decode: decode}
}

func decodeSharded(r *frame.Reader, hasher bloom.Hasher) (s Sharded, err error) {
	s.hasher = hasher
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
func (s *Sharded) MarshalBinary() ([]byte, error) {
	return frame.Marshal(s.header(), blocked.Body(s.shards...))
}

// UnmarshalBinary is [Filter.UnmarshalBinary] for a Sharded.
func (s *Sharded) UnmarshalBinary(data []byte) error { return s.format().Unmarshal(s, data) }

// WriteTo writes the encoding of a snapshot, without holding one in memory.
func (s *Sharded) WriteTo(w io.Writer) (int64, error) {
	return frame.Write(w, s.header(), blocked.Body(s.shards...))
}

// ReadFrom is [Filter.ReadFrom] for a Sharded.
func (s *Sharded) ReadFrom(r io.Reader) (int64, error) { return s.format().Read(s, r) }

// MarshalText returns the encoding in base64, so that a filter can be a field in JSON.
func (s Sharded) MarshalText() ([]byte, error) { return frame.MarshalText(&s) }

// UnmarshalText is [Sharded.UnmarshalBinary] for the result of MarshalText.
func (s *Sharded) UnmarshalText(text []byte) error { return frame.UnmarshalText(s, text) }
