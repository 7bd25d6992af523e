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

// staleAt returns when a quarter of a table of total bytes will have expired, or
// nearly all that ever will. Less than a sixteenth does not repay a rewrite.
func (s *expirySample) staleAt(total int64) int64 {
	if s.bytes == 0 || s.bytes < total/16 {
		return base.Never
	}
	slices.Sort(s.expiries)
	return s.expiries[min(total/4, s.bytes*9/10)*int64(len(s.expiries))/s.bytes]
}
