package sstable

import (
	"math"
	"slices"

	"github.com/winnow/winnow/internal/base"
)

const maxSegments = 128

// A profile divides a table's data blocks into consecutive segments of blocks that are alike, so
// that the keys in any of them can be estimated.
type profile []segment

type segment struct {
	blocks int64
	keys   int64 // whose newest version is no deletion
	bytes  int64 // as stored, with the blobs that they refer to
}

func (s segment) plus(o segment) segment {
	return segment{s.blocks + o.blocks, s.keys + o.keys, s.bytes + o.bytes}
}

// alike reports whether the average blocks of s and o have about as many keys and bytes. A block
// counts as one key more than it has, since it may have none.
func (s segment) alike(o segment) bool {
	const limit = 1.5
	blocks := float64(o.blocks) / float64(s.blocks)
	keys := float64(s.keys+s.blocks) / float64(o.keys+o.blocks) * blocks
	bytes := float64(s.bytes) / float64(o.bytes) * blocks
	return max(keys, bytes) <= limit && min(keys, bytes) >= 1/limit
}

// likelihood is the logarithm of how well one Poisson rate of keys for each block explains s,
// without the terms that cancel in mergeLoss.
func (s segment) likelihood() float64 {
	return float64(s.keys) * math.Log(float64(max(s.keys, 1))/float64(s.blocks))
}

// mergeLoss is small for segments that differ by chance, and grows with the keys that joining them
// would misplace. Bytes do not count, since the index has them exactly.
func (s segment) mergeLoss(o segment) float64 {
	return s.likelihood() + o.likelihood() - s.plus(o).likelihood()
}

// add appends blocks.
func (p *profile) add(s segment) {
	if n := len(*p); n > 0 && (*p)[n-1].alike(s) {
		(*p)[n-1] = (*p)[n-1].plus(s)
		return
	}
	if len(*p) == 2*maxSegments {
		p.shorten()
	}
	*p = append(*p, s)
}

// shorten joins neighbours that lose no more than the median. That removes about a quarter
// of the segments or more, so its cost for each block is constant.
func (p *profile) shorten() {
	var buffers [2][2 * maxSegments]float64
	old := *p
	losses := buffers[0][:len(old)-1]
	for i := range losses {
		losses[i] = old[i].mergeLoss(old[i+1])
	}
	sorted := append(buffers[1][:0], losses...)
	slices.Sort(sorted)
	*p = old[:0]
	for i := 0; i < len(old); i++ {
		s := old[i]
		if i < len(losses) && losses[i] <= sorted[len(sorted)/2] {
			i++
			s = s.plus(old[i])
		}
		*p = append(*p, s)
	}
}

func (p *profile) encode(e *base.Encoder) {
	for len(*p) > maxSegments {
		p.shorten()
	}
	e.Size(int64(len(*p)))
	for _, s := range *p {
		e.Size(s.blocks)
		e.Size(s.keys)
		e.Size(s.bytes)
	}
}

// keysBefore estimates the live keys in the first n blocks.
func (p profile) keysBefore(n int64) (keys float64) {
	for _, s := range p {
		if n < s.blocks {
			return keys + float64(s.keys)*float64(n)/float64(s.blocks)
		}
		keys += float64(s.keys)
		n -= s.blocks
	}
	return keys
}

// decodeProfile ignores whatever a later release has put after the profile.
func (r *Reader) decodeProfile() (profile, error) {
	d := base.Decoder{Rest: r.profile}
	p := make(profile, d.Count())
	var total segment
	weight := r.end().start().weight()
	for i := range p {
		p[i] = segment{d.UpTo(math.MaxInt32), d.UpTo(r.props.Entries - total.keys), d.UpTo(weight - total.bytes)}
		total = total.plus(p[i])
	}
	if d.Failed || total.blocks != int64(r.end().before) || total.bytes != weight {
		return nil, r.corrupt(r.meta.offset, "the profile does not match the table")
	}
	return p, nil
}

// deriveProfile makes do for a table without one. A block that is stored in more than largeValue
// bytes has one entry, and the others are taken to have equal shares of the rest. It reads only
// the index pages whose blocks are unusually large on average. The caller holds a pin.
func (r *Reader) deriveProfile() (profile, error) {
	var p profile
	var large int64
	add := func(s segment) { // until the end, only large blocks have keys
		if n := len(p); n > 0 && min(p[n-1].keys, 1) == s.keys {
			p[n-1] = p[n-1].plus(s)
		} else {
			p = append(p, s)
		}
		large += s.keys
	}
	usual := int64(2 * minBlockSize)
	if Compression(r.props.Compression) == Zstd {
		usual = zstdBlockSize
	}
	for n := range r.pages {
		if s := (segment{blocks: int64(r.blocksIn(n)), bytes: r.bytesUnder(n)}); s.bytes <= s.blocks*usual {
			add(s)
			continue
		}
		page, err := r.page(n)
		if err != nil {
			return nil, err
		}
		for i := range page.blocks {
			size := int64(page.block(i).size)
			add(segment{blocks: 1, keys: min(size/largeValue, 1), bytes: size})
		}
	}
	entries, small := float64(r.props.Entries), float64(int64(r.end().before)-large)
	live := float64(max(r.props.Entries-r.props.Deletions-r.props.OldVersions, 0)) / max(entries, 1)
	var exact float64 // rounded as a running sum, so that the total is right
	for i, s := range p {
		before := math.Round(exact)
		if s.keys > 0 {
			exact += live * float64(s.keys)
		} else {
			exact += live * max(entries-float64(large), 0) * float64(s.blocks) / small
		}
		p[i].keys = int64(math.Round(exact) - before)
	}
	return p, nil
}
