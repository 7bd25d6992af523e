package sstable

import (
	"slices"

	"github.com/winnow/winnow/internal/base"
)

const maxSamples = 512

// expirySample keeps the expiry of one byte in every stride of the entries that expire.
type expirySample struct {
	expiries    []int64
	bytes, next int64
	doublings   int
}

func (s *expirySample) add(expiry, size int64) {
	for s.bytes += size; s.next < s.bytes; s.next += 1 << s.doublings {
		if len(s.expiries) == maxSamples {
			for i := range maxSamples / 2 {
				s.expiries[i] = s.expiries[2*i]
			}
			s.expiries = s.expiries[:maxSamples/2]
			s.doublings++
		}
		s.expiries = append(s.expiries, expiry)
	}
}

// staleAt returns when a sixth of a table will have expired, or nearly all that ever will. Less than
// a sixteenth does not repay a rewrite. For blobs that is enough, since a rewrite does not copy them.
func (s *expirySample) staleAt(rawBytes, blobBytes int64) int64 {
	if s.bytes == 0 || s.bytes < (rawBytes+blobBytes)/16 {
		return base.Never
	}
	slices.Sort(s.expiries)
	return s.expiries[min(rawBytes/6+blobBytes/16, s.bytes*9/10)*int64(len(s.expiries))/s.bytes]
}
